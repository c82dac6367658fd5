"""A member that stops while its group is rebalancing."""

from confluent_kafka import Consumer as PlainConsumer
from confluent_kafka import ConsumerGroupState

from kpctl import Cluster, Consumer, Options, Route
from tests.support.plain import wait_until

COOPERATIVE = {"partition.assignment.strategy": "cooperative-sticky"}


def test_a_stop_inside_a_cooperative_rebalance_still_commits(kafka):
    topic = group = kafka.create("orders", 1)
    idle_topic = kafka.create("idle", 1)
    kafka.send(topic, [b"order"] * 10_000)
    cluster = Cluster(kafka.bootstrap, {**COOPERATIVE, "heartbeat.interval.ms": 100}, timeout=30)
    options = Options(rate=100, commit_interval="1h")
    # A rebalance stays open until these members' next heartbeat.
    slow = {**kafka.settings, **COOPERATIVE, "group.id": group, "heartbeat.interval.ms": 4000}

    def is_rebalancing():
        described = kafka.admin.describe_consumer_groups([group])[group].result()
        return described.state == ConsumerGroupState.PREPARING_REBALANCING

    def handles_more():
        enough = member.summary.handled + 50
        wait_until(lambda: member.summary.handled > enough)

    with (
        Consumer(cluster, group, Route(topic, lambda _: None), options=options) as member,
        PlainConsumer(slow) as straggler,
        PlainConsumer(slow) as newcomer,
    ):
        member.start()
        handles_more()
        straggler.subscribe([idle_topic])
        wait_until(lambda: straggler.poll(0) or straggler.assignment())
        newcomer.subscribe([idle_topic])
        wait_until(lambda: newcomer.poll(0) or is_rebalancing())
        handles_more()  # by now it has asked to rejoin, and its commit will wait behind that
        member.close()
    assert kafka.committed(group, topic) == {0: member.summary.handled}
