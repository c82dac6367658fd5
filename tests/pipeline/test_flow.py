"""How much is consumed, and how fast."""

import threading
import time

import pytest

from kpctl import Unretriable
from tests.support.plain import wait_until

COUNTING = "def handle(records):\n    print(len(records), file=open('batches', 'a'))\n"


def test_once_handles_and_commits_one_batch(shop):
    shop.send(range(100)).cli.write("app.py", COUNTING)
    once = [*shop.consume, "--handler", "app:handle", "--batch-size", 15, "--batch-wait", "20s"]
    assert shop.cli(*once, "--once", "-o", "json").json()["handled"] == 15
    assert ((shop.cli.folder / "batches").read_text(), shop.committed()) == ("15\n", 15)


def test_once_with_nothing_waiting_exits(shop):
    assert shop.consumer(print, batch_size=15).run(once=True).handled == 0


def test_max_records_takes_exactly_so_many_and_the_next_run_goes_on(shop):
    seen = []
    shop.send(range(100))
    for most in (1, 37, 62):
        consumer = shop.consumer(lambda record: seen.append(int(record.value)), concurrency=4)
        assert consumer.run(max_records=most).handled == most
        assert shop.committed() == len(seen)
    assert sorted(seen) == list(range(100))


def test_with_no_commit_interval_each_record_is_committed_before_the_next(line):
    before = []
    line.send(range(8))
    line.drain(lambda record: before.append(line.committed()), options={"commit_interval": 0})
    assert before == list(range(8))


def test_the_rate_holds_across_partitions_and_workers(shop):
    times = []
    shop.send({"value": b"", "partition": n % 3} for n in range(101))
    shop.drain(lambda record: times.append(time.monotonic()), concurrency=8, options={"rate": 100})
    assert max(times) - min(times) > 0.7


def test_the_slowdown_delays_the_call_after_a_failure_and_a_stop_cuts_it_short(line):
    line.send(range(3))
    slowed = line.consumer(lambda record: 1 / 0, policy={"retries": 0}, options={"slowdown": "30s"})
    with slowed.start():
        wait_until(lambda: line.committed() == 1)
    assert slowed.summary.deadlettered == 1


@pytest.mark.parametrize("how", [{}, {"concurrency": 8}, {"batch_size": 50}], ids=str)
@pytest.mark.parametrize("mode", ["topic", "blocking"])
def test_an_outage_leaves_a_backlog_and_uses_up_no_attempts(shop, mode, how):
    back, calls = threading.Event(), []

    def handle(record):
        calls.append(record)
        if not back.is_set():
            raise ConnectionError("the database is down")

    policy = {"retries": 5, "retry_mode": mode}
    consumer = shop.send(range(300)).consumer(handle, policy=policy, options={"breaker": 5}, **how)
    consumer.start(until_drained=True)
    wait_until(lambda: consumer.snapshot().paused == "breaker")
    tripped_at = len(calls)
    wait_until(lambda: len(calls) >= tripped_at + 2)
    assert len(calls) < 40
    back.set()
    assert consumer.wait().handled == 300


def test_unretriable_errors_never_trip_the_breaker(shop, caplog):
    def handle(record):
        raise Unretriable("bad data")

    assert shop.send(range(50)).drain(handle, options={"breaker": 2}).deadlettered == 50
    assert "breaker" not in caplog.text


def test_poison_records_that_tripped_the_breaker_do_not_keep_it_open(line):
    line.send([0, 0, 0, 1, 1])
    summary = line.drain(lambda r: 1 / int(r.value), policy={"retries": 0}, options={"breaker": 2})
    assert (summary.handled, summary.deadlettered) == (2, 3)
