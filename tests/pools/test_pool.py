import asyncio
import itertools
import threading
import time
from collections import Counter
from contextlib import suppress

import pytest

from kpctl import Fatal, Hooks, Omit, Options, Policy, Pool, Route, Summary, Telemetry, Unretriable
from kpctl.errors import ClusterError, StoppedPartway, UsageError
from tests.support.broker import free_port
from tests.support.plain import unique, wait_until
from tests.support.watching import get, scrape

AT_ONCE = Policy(backoff=0)


def numbered(count):
    return [b"%03d" % number for number in range(count)]


def unretriable(record):
    raise Unretriable("unknown currency")


def assert_all_acked(pubsub, path):
    """A message that was not acked is nacked as its pool closes, and would be waiting."""
    assert pubsub.waiting(path) == []


def test_five_workers_with_every_third_call_failing_handle_each_of_100_once(pubsub):
    path, calls, done = pubsub.subscription(numbered(100)), itertools.count(1), []
    together = threading.Barrier(5, timeout=60)

    def handle(record):
        if (call := next(calls)) <= 5:
            together.wait()
        if call % 3 == 0:
            raise TimeoutError
        done.append(record.value)

    summary = Pool(Route(path, handle, concurrency=5, policy=AT_ONCE)).run(until_drained=True)
    assert sorted(done) == numbered(100)
    assert summary == Summary(handled=100, retried=49)
    assert_all_acked(pubsub, path)


def test_a_retriable_failure_is_nacked_past_the_retries_and_never_dead_lettered(pubsub, cluster):
    path, attempts = pubsub.subscription([b"x"]), []

    async def handle(record):
        await asyncio.sleep(0)
        attempts.append(record.attempt)
        raise TimeoutError

    route = Route(path, handle, policy=AT_ONCE, deadletter_topic=unique("dead"))
    assert Pool(route, cluster=cluster).run(max_records=6) == Summary(retried=6)
    assert attempts == [1, 2, 3, 4, 5, 6]
    assert pubsub.waiting(path) == [b"x"]


def test_a_nacked_message_waits_out_its_backoff(pubsub):
    path, times = pubsub.subscription([b"x"]), []

    def handle(record):
        times.append(time.monotonic())
        assert record.attempt > 1

    Pool(Route(path, handle, policy=Policy(backoff=2, jitter=0))).run(until_drained=True)
    assert times[1] - times[0] >= 2


def test_dead_letters_reach_kafka_with_their_bytes_and_the_hooks_hear(pubsub, kafka, cluster):
    poison = {"data": b"\xc3\x28\x00", "ordering_key": "o-1", "attributes": {"user": "7"}}
    path, dead = pubsub.subscription([poison, b"slow", b"test", b"good"]), unique("dead")
    errors = {poison["data"]: Unretriable("bad"), b"slow": TimeoutError(), b"test": Omit()}
    heard = Counter()

    def handle(record):
        if record.value in errors:
            raise errors[record.value]

    names = ("on_start", "on_stop", "on_success", "on_retry", "on_dead_letter")
    hooks = Hooks(**{name: lambda *_, name=name: heard.update([name]) for name in names})
    route = Route(path, handle, policy=Policy(retries=2, backoff=0), deadletter_topic=dead)
    pool = Pool(route, cluster=cluster, limit_retries=True, options=Options(hooks=hooks))
    assert pool.run(until_drained=True) == Summary(1, 1, 2, 2)

    letters = {letter.value(): letter for letter in kafka.read(dead)}
    headers = dict(letters[poison["data"]].headers())
    assert letters[poison["data"]].key() == b"o-1"
    assert (headers["user"], headers["kp-error-class"]) == (b"7", b"unretriable")
    assert headers["kp-origin-topic"] == path.encode()
    assert dict(letters[b"slow"].headers())["kp-attempts"] == b"3"
    assert [heard[name] for name in names] == [1, 1, 1, 2, 2]
    assert_all_acked(pubsub, path)


def test_a_message_is_not_acked_when_kafka_refuses_its_dead_letter(pubsub, kafka, cluster):
    path = pubsub.subscription([b"x"])
    dead = kafka.create("dead", 1, {"max.message.bytes": "64"})
    with pytest.raises(StoppedPartway, match=r"raise max\.message\.bytes"):
        Pool(Route(path, unretriable, deadletter_topic=dead), cluster=cluster).run()
    assert pubsub.waiting(path) == [b"x"]


def test_without_a_dead_letter_topic_an_unretriable_message_stays(pubsub):
    path = pubsub.subscription([b"x"])
    with pytest.raises(StoppedPartway, match="unretriable messages remain"):
        Pool(Route(path, unretriable)).run(until_drained=True)
    assert wait_until(lambda: pubsub.waiting(path)) == [b"x"]


def test_a_fatal_error_stops_every_worker_and_gives_its_message_back(pubsub, kafka, cluster):
    path, dead, done = pubsub.subscription(numbered(40)), unique("dead"), []

    def handle(record):
        if record.value == b"020":
            raise Fatal("the schema is gone")
        done.append(record.value)

    with pytest.raises(StoppedPartway, match="the schema is gone"):
        Pool(Route(path, handle, concurrency=4, deadletter_topic=dead), cluster=cluster).run()
    # A pull that the stop cut short leaves its messages leased for ten seconds.
    wait_until(lambda: done.extend(pubsub.waiting(path)) or b"020" in done)
    assert len(done) == len(set(done))
    assert kafka.read(dead) == []


def test_a_lease_outlasts_the_ack_deadline_while_a_call_runs_even_during_a_stop(pubsub):
    path, started, release = pubsub.subscription([b"x"]), threading.Event(), threading.Event()
    with Pool(Route(path, lambda record: started.set() or release.wait(60))).start() as pool:
        assert started.wait(60)
        pool.stop()
        past_the_deadline = time.monotonic() + 11
        while time.monotonic() < past_the_deadline:
            assert pubsub.waiting(path) == []
        release.set()
    assert pool.summary.handled == 1
    assert_all_acked(pubsub, path)


def test_once_takes_one_batch_and_leaves_the_rest_untouched(pubsub):
    path, batches = pubsub.subscription(numbered(100)), []
    Pool(Route(path, batches.append, batch_size=15, concurrency=3)).run(once=True)
    [batch] = batches
    assert len(batch) == 15
    assert sorted([record.value for record in batch] + pubsub.waiting(path)) == numbered(100)


def test_a_pull_larger_than_grpcs_default_limit_arrives(pubsub):
    path = pubsub.subscription()
    for _ in range(2):
        pubsub.publish(path, [bytes(3_000_000)])
    assert Pool(Route(path, lambda record: None)).run(max_records=2).handled == 2


def test_metrics_count_a_pool_and_its_health_fails_when_the_server_goes(pubsub):
    path, port = pubsub.subscription(numbered(5)), free_port()
    options = Options(telemetry=Telemetry(metrics=port))
    # The last acks may still be on their way when the server goes.
    with suppress(StoppedPartway), Pool(Route(path, lambda record: None), options=options).start():
        wait_until(lambda: scrape(port, "kpctl_records_handled_total", topic=path) == [5])
        assert scrape(port, "kpctl_handler_duration_seconds_count") == [5]
        assert get(port, "/readyz")[0] == 200
        pubsub.process.kill()
        wait_until(lambda: "UNAVAILABLE" in get(port, "/healthz")[1])


def test_a_missing_subscription_or_server_never_looks_drained(pubsub):
    route = Route("projects/shop/subscriptions/misspelt", print)
    with pytest.raises(ClusterError, match="misspelt: NOT_FOUND"):
        Pool(route).run(until_drained=True)
    pubsub.process.kill()
    pubsub.process.wait()
    with pytest.raises(ClusterError, match="UNAVAILABLE"):
        Pool(route).run(until_drained=True)


def test_a_dead_letter_topic_needs_its_cluster():
    with pytest.raises(UsageError, match="both a deadletter_topic and a cluster"):
        Pool(Route("projects/shop/subscriptions/jobs", print, deadletter_topic="dead"))
