from contextlib import ExitStack

import pytest

from kpctl import Cluster, Consumer, Options, Policy, Route
from tests.support.plain import unique

QUICK = {"heartbeat.interval.ms": 200, "session.timeout.ms": 10_000}


class Shop:
    """One topic and one group, with the names that follow from them."""

    def __init__(self, kafka, cli, partitions, config, stack):
        self.kafka, self.cli, self._stack = kafka, cli, stack
        self.topic, self.group = kafka.create("orders", partitions, config), unique("billing")
        self.retry = f"{self.group}-{self.topic}-retry"
        self.dead = f"{self.group}-{self.topic}-deadletter"
        self.consume = ["consume", "-t", self.topic, "-g", self.group]

    def send(self, records, **settings):
        values = (b"%d" % record if isinstance(record, int) else record for record in records)
        self.kafka.send(self.topic, values, **settings)
        return self

    def consumer(self, handler, *, group=None, settings=None, options=None, policy=None, **route):
        """Retries have no backoff unless `policy` gives one."""
        cluster = Cluster(self.kafka.bootstrap, {**QUICK, **(settings or {})}, timeout=30)
        policy = Policy(**{"backoff": 0, **(policy or {})})
        route = Route(self.topic, handler, policy=policy, **route)
        consumer = Consumer(cluster, group or self.group, route, options=Options(**options or {}))
        return self._stack.enter_context(consumer)

    def drain(self, handler, **how):
        return self.consumer(handler, **how).run(until_drained=True)

    def committed(self):
        return sum(self.kafka.committed(self.group, self.topic).values())

    def dead_letters(self):
        return self.kafka.read(self.dead)


@pytest.fixture
def make_shop(kafka, cli):
    with ExitStack() as stack:
        yield lambda partitions=3, config=None: Shop(kafka, cli, partitions, config, stack)


@pytest.fixture
def shop(make_shop):
    return make_shop()


@pytest.fixture
def line(make_shop):
    """A shop with one partition, where offsets and order are plain to see."""
    return make_shop(1)
