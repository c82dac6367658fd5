"""Topics that are deleted, made again or cut while kpctl is working on them."""

from contextlib import suppress
from threading import Event

import pytest
from confluent_kafka import TopicPartition

from kpctl import Cluster, Consumer, KpctlError, Policy, Route, Unretriable
from kpctl.dlq.queue import DeadLetterQueue
from kpctl.dlq.replay.options import ReplayOptions
from kpctl.dlq.replay.planning import plan_replay
from kpctl.dlq.replay.running import run_replay
from kpctl.dlq.selection import Selection
from kpctl.errors import ClusterError
from kpctl.kafka.onlookers import Onlookers
from kpctl.pipeline.membership import Membership
from tests.support.outage import Outage
from tests.support.plain import wait_until


def values(prefix, count):
    return [b"%s %d" % (prefix, number) for number in range(count)]


def recreate(kafka, topic, partitions=1):
    kafka.delete(topic)
    kafka.create(name=topic, partitions=partitions)


@pytest.mark.parametrize("protocol", ["classic", "consumer"])
@pytest.mark.parametrize("count", [50, 500])
def test_no_record_of_a_recreated_main_topic_is_skipped(kafka, protocol, count):
    topic, seen = kafka.create("orders", 1), set()
    cluster = Cluster(kafka.bootstrap, {"group.protocol": protocol}, timeout=30)
    route = Route(topic, lambda record: seen.add(record.value))
    kafka.send(topic, values(b"old", 200))
    with Consumer(cluster, topic, route) as consumer:
        consumer.start()
        wait_until(lambda: len(seen) == 200)
        recreate(kafka, topic)
        kafka.send(topic, values(b"new", count))
        with pytest.raises(KpctlError, match="deleted"):
            consumer.wait()
    Consumer(cluster, topic, route).run(until_drained=True)
    assert seen >= set(values(b"new", count))


def test_a_stop_just_after_a_topic_was_recreated_commits_no_old_offset(kafka, cluster):
    topic, seen = kafka.create("orders", 1), set()
    route = Route(topic, lambda record: seen.add(record.value))
    kafka.send(topic, values(b"old", 200))
    with suppress(KpctlError), Consumer(cluster, topic, route) as consumer:
        consumer.start()
        wait_until(lambda: len(seen) == 200)
        recreate(kafka, topic)
    kafka.send(topic, values(b"new", 500))
    Consumer(cluster, topic, route).run(until_drained=True)
    assert seen >= set(values(b"new", 500))


def test_an_old_offset_is_not_trusted_while_the_commits_cannot_be_read(kafka, cluster, monkeypatch):
    topic, seen = kafka.create("orders", 1), set()
    route = Route(topic, lambda record: seen.add(record.value))
    kafka.send(topic, values(b"old", 200))
    Consumer(cluster, topic, route).run(until_drained=True)
    recreate(kafka, topic)
    kafka.send(topic, values(b"new", 500))

    committed, outages, assigned = Onlookers.committed, [ClusterError("down")] * 2, Event()

    def unreadable_at_first(self, group, partitions):
        if assigned.is_set() and outages:
            raise outages.pop()
        return committed(self, group, partitions)

    join = Membership.join
    monkeypatch.setattr(Onlookers, "committed", unreadable_at_first)
    monkeypatch.setattr(Membership, "join", lambda self: (assigned.set(), join(self)))
    with Consumer(cluster, topic, route) as consumer:
        consumer.start()
        wait_until(lambda: b"new 499" in seen)
    assert not outages and seen >= set(values(b"new", 500))


def test_failures_wait_for_a_deleted_dead_letter_topic_and_reach_its_successor(kafka, cluster):
    def refuse(record):
        raise Unretriable

    topic = kafka.create("orders", 3)
    dlq = f"{topic}-{topic}-deadletter"
    kafka.send(topic, values(b"old", 30))
    with Consumer(cluster, topic, Route(topic, refuse, policy=Policy(retries=0))) as consumer:
        consumer.start()
        wait_until(lambda: sum(kafka.committed(topic, topic).values()) == 30)
        kafka.delete(dlq)
        kafka.send(topic, [{"value": v, "partition": 2} for v in values(b"new", 30)])
        kafka.create(name=dlq, partitions=1)
        wait_until(lambda: sum(kafka.committed(topic, topic).values()) == 60, timeout=120)
    assert {message.value() for message in kafka.read(dlq)} == set(values(b"new", 30))


def replay_with(cluster, outage, fault):
    """The fault comes once, after the first batch."""
    happened = Event()

    def progress(*_):
        if not happened.is_set():
            happened.set()
            fault()

    with DeadLetterQueue(cluster, outage.dlq) as queue:
        plan = plan_replay(queue, Selection(), ReplayOptions(rate=20_000))
        return run_replay(queue, plan, progress=progress)


def test_a_ledger_deleted_during_a_replay_stops_it(kafka, cluster):
    outage = Outage(kafka)
    outage.fail(20_000)
    result = replay_with(Cluster(kafka.bootstrap), outage, lambda: kafka.delete(outage.ledger))
    assert not result.complete
    assert len(outage.copies()) == result.sent < 20_000


def test_what_retention_takes_during_a_replay_is_reported_as_not_sent(kafka, cluster):
    outage = Outage(kafka)
    outage.fail(40_000, headers=[("padding", b"x" * 200)])

    def fault():
        cut = [TopicPartition(outage.dlq, 0, 39_000)]
        [deleted] = kafka.admin.delete_records(cut).values()
        deleted.result()

    result = replay_with(cluster, outage, fault)
    assert result.failed > 0
    assert result.sent == len(set(outage.values())) == 40_000 - result.failed
