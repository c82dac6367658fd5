"""Groups, rebalances, commits and stops."""

import json
import logging
import signal
import subprocess
import threading
import time
from collections import Counter, defaultdict

import pytest
from confluent_kafka import TopicPartition

from kpctl import KpctlError, Retry
from tests.support.plain import wait_until

PROTOCOLS = {
    "eager": {},
    "cooperative": {"partition.assignment.strategy": "cooperative-sticky"},
    "kip-848": {"group.protocol": "consumer"},
}
protocols = pytest.mark.parametrize("settings", PROTOCOLS.values(), ids=PROTOCOLS)


def with_one_retry_partition(shop):
    """The sticky assignor balances by count, so it could give a member only retry partitions."""
    shop.kafka.create(name=shop.retry, partitions=1)
    return shop


def members(shop):
    admin = shop.kafka.admin
    return len(admin.describe_consumer_groups([shop.group])[shop.group].result().members)


@protocols
def test_members_joining_and_leaving_under_load_repeat_nothing_and_keep_order(make_shop, settings):
    shop, seen, slowly = (
        with_one_retry_partition(make_shop(4)),
        defaultdict(list),
        threading.Event(),
    )

    def handle(record):
        slowly.wait(0.2 if int(record.value) % 97 == 0 else 0.02)
        seen[record.key].append(int(record.value))

    shop.send({"key": b"%d" % (n % 50), "value": b"%d" % n} for n in range(20_000))
    first = shop.consumer(handle, settings=settings, concurrency=8).start()
    wait_until(lambda: first.summary.handled > 50)
    with shop.consumer(handle, settings=settings, concurrency=8).start() as second:
        wait_until(lambda: second.summary.handled > 50)
    slowly.set()
    wait_until(lambda: shop.committed() == 20_000)
    assert seen == {b"%d" % key: list(range(key, 20_000, 50)) for key in range(50)}


@protocols
def test_a_paused_partition_resumes_after_it_is_revoked_and_assigned_back(make_shop, settings):
    shop, seen, stuck = with_one_retry_partition(make_shop(4)), Counter(), threading.Event()
    shop.send({"value": b"%d" % n, "partition": n % 4} for n in range(60_000))
    first = shop.consumer(lambda record: seen.update([record.value]), settings=settings)
    first.pause()
    first.start()
    wait_until(lambda: first.snapshot().topics[shop.topic].in_flight >= 40_000)
    second = shop.consumer(lambda record: stuck.wait(), settings=settings)
    second.pause()
    with second.start():
        wait_until(lambda: second.snapshot().topics[shop.topic].in_flight)
    first.resume()
    wait_until(lambda: shop.committed() == 60_000)
    assert (len(seen), set(seen.values())) == (60_000, {1})


def test_a_handler_and_a_backoff_longer_than_the_poll_limit_cost_no_rebalance(line, caplog):
    calls = []

    def handle(record):
        calls.append(record.attempt)
        if record.attempt == 1:
            time.sleep(4)
            raise Retry(after="4s")

    caplog.set_level(logging.INFO, "kpctl")
    line.send([1]).drain(
        handle, settings={"max.poll.interval.ms": 3000, "session.timeout.ms": 3000}
    )
    assert calls == [1, 2]
    assert caplog.text.count("partitions assigned") == 1
    assert "partitions lost" not in caplog.text


def test_a_restart_repeats_only_the_record_that_was_stuck(line):
    release, calls = threading.Event(), []
    line.send({"key": b"%d" % n, "value": b"%d" % n} for n in range(500))
    stuck_on_3 = line.consumer(
        lambda record: record.offset == 3 and release.wait(),
        concurrency=2,
        options={"drain_timeout": "100ms"},
    )
    with pytest.raises(KpctlError, match="--drain-timeout"), stuck_on_3.start():
        wait_until(lambda: stuck_on_3.summary.handled == 499)
    release.set()
    assert line.committed() == 3
    line.drain(lambda record: calls.append(record.offset))
    assert (calls, line.committed()) == ([3], 500)


def test_a_stuck_key_fills_a_bounded_buffer_and_nothing_is_dropped(line):
    release = threading.Event()
    line.send(
        ({"key": b"k", "value": b"x" * 50_000} for _ in range(4000)),
        settings={"compression.type": "lz4"},
    )
    consumer = line.consumer(lambda record: release.wait(), concurrency=4).start(until_drained=True)
    wait_until(lambda: consumer.snapshot().topics[line.topic].in_flight > 500)
    # The next commit comes a whole interval later, time enough to fetch the rest if it could.
    wait_until(lambda: consumer.snapshot().topics[line.topic].lag == 4000)
    assert consumer.snapshot().topics[line.topic].in_flight < 3000
    release.set()
    assert consumer.wait().handled == 4000


def test_commits_pass_transaction_markers_and_aborted_records_are_not_handled(shop):
    producer, seen = shop.kafka.producer({"transactional.id": shop.topic}), []
    producer.init_transactions()
    for value, end in ((b"kept", producer.commit_transaction), (b"no", producer.abort_transaction)):
        producer.begin_transaction()
        producer.produce(shop.topic, value, partition=1)
        producer.flush()
        end()
    wait_until(lambda: len(shop.kafka.read(shop.topic)) == 1)
    shop.drain(lambda record: seen.append(record.value))
    assert seen == [b"kept"]
    assert shop.committed() >= 3


def test_from_latest_is_settled_at_once_and_only_for_a_new_group(shop):
    seen, latest = [], {"start_from": "latest"}
    shop.send(range(5)).drain(lambda record: seen.append(record.value), options=latest)
    assert (seen, shop.committed()) == ([], 5)
    shop.send([7]).drain(lambda record: seen.append(record.value), options=latest)
    assert seen == [b"7"]


def test_records_deleted_before_they_were_read_are_reported(line, caplog):
    line.send(range(3)).drain(lambda record: None)
    line.send(range(10))
    request = line.kafka.admin.delete_records([TopicPartition(line.topic, 0, 8)])
    next(iter(request.values())).result()
    assert line.drain(lambda record: None).handled == 5
    assert "first_offset=3 last_offset=7" in caplog.text


def test_a_deleted_topic_stops_the_consumer_rather_than_looking_idle(line):
    consumer = line.consumer(print).start()
    wait_until(lambda: consumer.snapshot().ready)
    line.kafka.delete(line.topic)
    with pytest.raises(KpctlError, match="was deleted"):
        consumer.wait()


def test_close_twice_is_safe_and_releases_the_group_and_every_thread(line):
    before = set(threading.enumerate())
    consumer = line.send([1]).consumer(lambda record: 1 / 0, concurrency=3).start()
    wait_until(lambda: consumer.summary.deadlettered)
    consumer.close()
    consumer.close()
    assert members(line) == 0
    wait_until(lambda: set(threading.enumerate()) <= before)


WAITING = """
import os, time
def handle(record):
    print(record.offset, record.attempt, file=open("calls", "a"))
    while not os.path.exists("go"):
        time.sleep(0.01)
    if os.path.exists("fail"):
        raise ConnectionError("the pool was closed")
"""


class Process:
    def __init__(self, shop, *words):
        self.folder = shop.cli.folder
        shop.cli.write("app.py", WAITING)
        self._log = self.folder / "log"
        with self._log.open("w") as log:
            command = [*shop.consume, "--handler", "app:handle", "-o", "json", *words]
            self.process = shop.cli.start(*command, stderr=log, stdout=subprocess.PIPE)

    def signal(self, number, until_logged):
        self.process.send_signal(number)
        wait_until(lambda: until_logged in self._log.read_text())

    def calls(self):
        calls = self.folder / "calls"
        return calls.read_text().splitlines() if calls.exists() else []

    def end(self):
        out, _ = self.process.communicate(timeout=60)
        return self.process.returncode, json.loads(out)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_drains_commits_and_leaves_the_group(line, number):
    consume = Process(line.send(range(100)), "--concurrency", 4)
    wait_until(lambda: len(consume.calls()) == 4)
    consume.signal(number, "stopping")
    line.cli.write("go", "")
    assert consume.end() == (0, {"handled": 4, "omitted": 0, "retried": 0, "deadlettered": 0})
    assert (line.committed(), members(line)) == (4, 0)


def test_a_failure_during_the_stop_uses_no_attempt_and_makes_no_dead_letter(line):
    consume = Process(line.send(range(100)), "--concurrency", 10, "--retries", 0)
    wait_until(lambda: len(consume.calls()) == 10)
    consume.signal(signal.SIGTERM, "stopping")
    line.cli.write("fail", "")
    line.cli.write("go", "")
    assert consume.end()[0] == 0
    assert (line.committed(), line.dead_letters()) == (0, [])


def test_sigterm_does_not_wait_for_a_retry_ten_minutes_away(line):
    line.cli.write("fail", "")
    line.cli.write("go", "")
    consume = Process(line.send([1]), "--backoff", "10m")
    wait_until(lambda: line.committed() == 1)
    consume.signal(signal.SIGTERM, "stopping")
    assert consume.end() == (0, {"handled": 0, "omitted": 0, "retried": 1, "deadlettered": 0})


def test_a_second_sigint_stops_at_once_and_commits_nothing_unfinished(line):
    consume = Process(line.send(range(3)), "--drain-timeout", "10m")
    wait_until(consume.calls)
    consume.signal(signal.SIGINT, "stopping")
    consume.signal(signal.SIGINT, "kpctl: stopped")
    assert (consume.end()[0], line.committed()) == (130, 0)


def test_sigusr1_pauses_and_resumes(line):
    consume = Process(line.send(range(3)), "--until-drained")
    wait_until(consume.calls)
    consume.signal(signal.SIGUSR1, "paused")
    line.cli.write("go", "")
    wait_until(lambda: line.committed() == 1)
    assert consume.calls() == ["0 1"]
    consume.signal(signal.SIGUSR1, "resumed")
    assert consume.end()[1]["handled"] == 3


def test_a_record_that_kills_the_process_is_named_and_can_be_parked(line):
    line.send(range(5))
    line.cli.write("app.py", "import os\ndef handle(r):\n    if r.offset == 3: os._exit(9)\n")
    consume = [*line.consume, "--handler", "app:handle", "--until-drained"]
    consume += ["-X", "session.timeout.ms=1500", "-X", "heartbeat.interval.ms=200"]
    line.cli(*consume, expect=9)
    log = [
        json.loads(entry) for entry in line.cli(*consume, "--log-calls", expect=9).err.splitlines()
    ]
    assert [entry["records"] for entry in log if "records" in entry] == [[f"{line.topic}:0:3"]]
    assert log[-1]["kafka"]["offset"] == 3
    line.cli(*consume, "--park", f"{line.topic}:0:3")
    assert ([m.value() for m in line.dead_letters()], line.committed()) == ([b"3"], 5)
