"""A broker that starts, falls silent or restarts while kpctl is asking it something."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from confluent_kafka import Consumer, TopicPartition

from kpctl import Cluster
from kpctl.errors import ClusterError
from kpctl.kafka.admin import Admin
from kpctl.kafka.groups import committed_offsets, read_commits
from tests.support.availability import own_kafka
from tests.support.plain import PlainKafka


@pytest.fixture(scope="module")
def broker():
    with own_kafka(heap="512m") as broker:
        yield broker


@pytest.fixture
def kafka(broker):
    return PlainKafka(broker.address())


@pytest.fixture
def topic(kafka):
    name = kafka.create(partitions=1)
    kafka.send(name, [b"record"] * 5)
    return name


@contextmanager
def frozen(broker):
    broker.freeze_node(1)
    try:
        yield
    finally:
        broker.thaw_node(1)


def test_commits_are_read_from_a_cluster_that_has_no_coordinator_yet(broker, topic):
    with Admin(Cluster(broker.address(), timeout=60)) as admin:
        assert committed_offsets(admin, "first-group", admin.describe(topic)) == {}


def test_a_silent_leaders_partition_is_not_taken_for_an_empty_one(broker, topic):
    with Admin(Cluster(broker.address(), timeout=2)) as admin:
        described = admin.describe(topic)
        assert admin.offsets(described, "end") == {0: 5}
        with frozen(broker), pytest.raises(ClusterError, match="cannot read the offsets"):
            admin.offsets(described, "end")


def test_offsets_and_a_commits_note_are_read_through_a_restart(broker, kafka, topic):
    with Consumer({**kafka.settings, "group.id": topic}) as consumer:
        consumer.commit(offsets=[TopicPartition(topic, 0, 3, "note")], asynchronous=False)

    with Admin(Cluster(broker.address(), timeout=120)) as admin, ThreadPoolExecutor() as pool:
        described = admin.describe(topic)
        broker.kill_node(1)
        ends = pool.submit(admin.offsets, described, "end")
        commits = pool.submit(read_commits, admin, topic, described)
        broker.start_node(1)
        assert ends.result() == {0: 5}
        assert [(at.offset, at.metadata) for at in commits.result()] == [(3, "note")]
