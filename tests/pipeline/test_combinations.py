"""Features that work alone, used together."""

import asyncio
import contextlib
import functools
import os
import subprocess
import threading
import time

import pytest

from kpctl import BatchFailure, Consumer, KpctlError, Retry, Route, Telemetry, Unretriable, testing
from kpctl.pipeline.backpressure import TOTAL_BYTES
from tests.support.plain import wait_until

COOPERATIVE = {"partition.assignment.strategy": "cooperative-sticky"}


def with_retries_an_hour_away(line, count):
    def later(record):
        raise Retry(after="1h")

    with line.send(range(count)).consumer(later).start():
        wait_until(lambda: line.committed() == count)
    return line


def ends(consumer):
    wait_until(lambda: not consumer.running)
    return consumer.wait()


def test_once_does_not_wait_for_a_retry_that_is_not_due(line):
    consumer = with_retries_an_hour_away(line, 3).consumer(print)
    assert ends(consumer.start(once=True)).handled == 0


def test_max_records_neither_counts_nor_waits_for_retries_that_are_not_due(line):
    consumer = with_retries_an_hour_away(line, 5).consumer(print).start(max_records=3)
    wait_until(lambda: consumer.snapshot().topics[line.topic].retries_waiting)
    line.send(range(10))
    assert ends(consumer).handled == 3
    assert (line.committed(), sum(line.kafka.committed(line.group, line.retry).values())) == (8, 0)


def test_max_records_counts_a_retry_that_is_due(line):
    consumer = line.send([0]).consumer(lambda record: 1 / 0, policy={"retries": "forever"})
    assert ends(consumer.start(max_records=3)).retried == 3


def test_workers_that_waited_out_a_pause_still_keep_to_the_rate(line):
    times = []
    consumer = line.send(range(20)).consumer(
        lambda record: times.append(time.monotonic()), concurrency=20, options={"rate": 20}
    )
    consumer.pause()
    consumer.start(until_drained=True)
    wait_until(lambda: consumer.snapshot().topics[line.topic].in_flight == 20)
    time.sleep(1.2)  # every worker's turn passes during the pause
    consumer.resume()
    assert consumer.wait().handled == 20
    assert max(times) - min(times) > 0.4


def test_a_rebalance_does_not_wait_for_a_batch_that_the_breaker_holds(make_shop):
    shop, back = make_shop(4), threading.Event()
    shop.kafka.create(name=shop.retry, partitions=1)
    shop.send({"value": b"", "partition": n % 4} for n in range(200))

    def handle(records):
        if not back.is_set():
            raise ConnectionError("the database is down")

    how = {
        "batch_size": 200,
        "batch_wait": "20s",
        "settings": COOPERATIVE,
        "policy": {"retry_mode": "blocking"},
        "options": {"breaker": 2, "drain_timeout": "4m"},
    }
    first = shop.consumer(handle, **how).start()
    wait_until(lambda: first.snapshot().paused == "breaker")
    second = shop.consumer(handle, **{**how, "batch_wait": 0}).start()
    try:
        wait_until(lambda: second.snapshot().topics[shop.topic].in_flight)
    finally:
        back.set()
    wait_until(lambda: shop.committed() == 200)
    assert first.summary.handled + second.summary.handled == 200


def test_an_async_object_is_a_handler_with_metrics_too(line):
    class Billing:
        async def __call__(self, record):
            await asyncio.sleep(0)

    options = {"telemetry": Telemetry(metrics=0)}
    assert line.send([1]).drain(Billing(), options=options).handled == 1


def test_a_timeout_cancels_an_async_handler_behind_a_plain_decorator():
    async def slow(record):
        await asyncio.sleep(3)

    decorated = functools.wraps(slow)(lambda record: slow(record))
    outcome = testing.run(Route("orders", decorated, handler_timeout="20ms"), [1])
    assert [type(dead.error).__name__ for dead in outcome.deadlettered] == ["HandlerTimeout"]


async def swallow_cancellation(record):
    with contextlib.suppress(asyncio.CancelledError):
        await asyncio.sleep(600)


def test_a_task_that_swallows_its_timeout_is_not_handled():
    outcome = testing.run(Route("orders", swallow_cancellation, handler_timeout="5ms"), [1])
    assert (outcome.handled, len(outcome.deadlettered)) == ([], 1)


def test_a_task_that_swallows_an_abort_is_not_committed(line):
    consumer = line.send([1]).consumer(swallow_cancellation).start()
    wait_until(lambda: consumer.snapshot().topics[line.topic].in_flight)
    consumer.abort()
    with pytest.raises(KpctlError):
        consumer.wait()
    assert line.committed() == 0


def test_a_retry_class_with_its_own_constructor_uses_the_policys_backoff():
    class Busy(Retry):
        def __init__(self, shard):
            self.shard = shard

    def handle(record):
        raise Busy(3)

    assert len(testing.run(handle, [1]).retried) == 3


@pytest.mark.parametrize("error", ["no value", Unretriable, None])
def test_a_batch_failure_without_exceptions_fails_its_records_and_says_why(error):
    def handle(records):
        raise BatchFailure({records[0]: error})

    outcome = testing.run(Route("orders", handle, batch_size=5), [1])
    assert "exception" in str(outcome.deadlettered[0].error)


@pytest.mark.parametrize(
    ("attempt", "why"),
    [
        (lambda: Route("orders", lambda record, pool: None), "must take one argument"),
        (lambda: testing.run(Route("orders", print, middleware=[os.getcwd]), []), "cannot wrap"),
        (lambda: Consumer("127.0.0.1:1", "g\udcff", Route("orders", print)), "group's name"),
    ],
)
def test_python_gets_the_commands_checks_before_any_connection(attempt, why):
    with pytest.raises(KpctlError, match=why):
        attempt()


def test_large_keys_and_headers_count_against_the_buffer(line):
    half = 250_000
    big = {"key": b"k" * half, "value": None, "headers": [("h", b"h" * half)]}
    line.send([big] * 400, settings={"compression.type": "zstd"})
    held = []
    consumer = line.consumer(
        lambda _: held.append(consumer.snapshot().topics[line.topic].in_flight)
    )
    consumer.pause()
    consumer.start(until_drained=True)
    wait_until(lambda: consumer.snapshot().topics[line.topic].in_flight >= 60)
    time.sleep(1)  # room to overshoot
    consumer.resume()
    assert consumer.wait().handled == 400
    assert max(held) * 2 * half < 1.6 * TOTAL_BYTES


@pytest.mark.parametrize("handler", [("--exec", "cat"), ("--handler", "app:handle")], ids=str)
def test_a_reader_that_closes_stdout_stops_the_run_and_makes_no_dead_letters(line, handler):
    line.send(range(1, 50)).cli.write("app.py", "def handle(r):\n    print(r, flush=True)\n")
    reading, writing = os.pipe()
    os.close(reading)
    words = [*line.consume, *handler, "--retries", 0, "--until-drained"]
    process = line.cli.start(*words, stdout=writing, stderr=subprocess.DEVNULL)
    os.close(writing)
    assert (process.wait(120), line.committed(), line.dead_letters()) == (0, 0, [])


def test_a_timeout_takes_whatever_middleware_passes_on(line):
    def wrap(handler):
        return lambda record: handler(record.json())

    seen = []
    line.send(range(5)).drain(seen.append, middleware=[wrap], handler_timeout=30)
    assert sorted(seen) == [0, 1, 2, 3, 4]
