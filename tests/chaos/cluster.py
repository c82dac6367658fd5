"""The brokers that a campaign runs on, and what it does to them."""

import time
from contextlib import contextmanager
from ctypes import c_int32
from functools import reduce

from confluent_kafka import KafkaException
from confluent_kafka.admin import AclBinding, AclBindingFilter

from tests.support.broker import LocalKafka
from tests.support.plain import PlainKafka

SESSION_TIMEOUT = 6
SIGN_IN = [
    "-Xsecurity.protocol=SASL_PLAINTEXT",
    "-Xsasl.mechanism=PLAIN",
    "-Xsasl.username=kpctl",
    "-Xsasl.password=chaos",
]
"""kpctl signs in, so that it can be denied what the campaign's own clients may do."""

_LOGIN = "org.apache.kafka.common.security.plain.PlainLoginModule"
_PROPERTIES = {
    "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
    "allow.everyone.if.no.acl.found": "true",
    "super.users": "User:ANONYMOUS",
    "sasl.enabled.mechanisms": "PLAIN",
    "listener.name.sasl.plain.sasl.jaas.config": f'{_LOGIN} required user_kpctl="chaos";',
    "broker.heartbeat.interval.ms": 1000,
    "broker.session.timeout.ms": 6000,
    "controller.quorum.fetch.timeout.ms": 4000,
    "group.consumer.min.session.timeout.ms": SESSION_TIMEOUT * 1000,
    "group.consumer.session.timeout.ms": SESSION_TIMEOUT * 1000,
    "leader.imbalance.check.interval.seconds": 20,
    "log.retention.ms": -1,
}


class Brokers(LocalKafka):
    def __init__(self, nodes=3):
        listeners = {"SASL": "SASL_PLAINTEXT"}
        super().__init__(nodes, properties=_PROPERTIES, listeners=listeners, heap="512m")

    def __enter__(self):
        super().__enter__()
        self._clients = []
        self._reconnect()
        return self

    def leader_of(self, topic):
        return insist(lambda: self._partitions(topic)[0].leader)

    def coordinator_of(self, group):
        """By Java's hash of the name. The client's own call can hang after a failover."""
        code = c_int32(reduce(lambda code, letter: code * 31 + ord(letter), group, 0)).value
        partitions = insist(self._partitions, "__consumer_offsets")
        return partitions[abs(code) % len(partitions)].leader

    @contextmanager
    def down(self, *nodes):
        """Kills the nodes. Afterwards it starts them, and waits until every replica is in sync."""
        for node in nodes:
            self.kill_node(node)
        try:
            yield
        finally:
            for node in nodes:
                self.start_node(node)
            for node in nodes:
                insist(self._check_back, node)
            self._reconnect()

    @contextmanager
    def unwritable(self, *topics):
        # With any rule on a topic, nothing is allowed by default.
        rules = [
            ("topic", topic, "literal", "User:*", "*", *rule)
            for topic in topics
            for rule in (("all", "allow"), ("write", "deny"))
        ]
        admin = self.plain.admin
        insist(lambda: _results(admin.create_acls([AclBinding(*rule) for rule in rules])))
        try:
            yield
        finally:
            denials = [AclBindingFilter(*rule) for rule in rules[1::2]]
            insist(lambda: _results(admin.delete_acls(denials)))

    @contextmanager
    def needing_every_replica(self, *topics):
        def require(replicas):
            for topic in topics:
                insist(self.plain.configure, topic, {"min.insync.replicas": str(replicas)})

        require(len(self.nodes))
        try:
            yield
        finally:
            require(len(self.nodes) // 2 + 1)

    def _reconnect(self):
        """An admin client remembers dead leaders. Old ones are kept for the calls under way."""
        self.plain = PlainKafka(self.address(), {"reconnect.backoff.max.ms": 500})
        self._clients.append(self.plain)

    def _partitions(self, topic):
        return self.plain.admin.list_topics(topic, timeout=10).topics[topic].partitions

    def _check_back(self, node):
        """Asks the node itself: for some seconds the others do not know that it was gone."""
        address = self.address().split(",")[node - 1]
        for topic in PlainKafka(address).admin.list_topics(timeout=2).topics.values():
            for partition in topic.partitions.values():
                if len(partition.isrs) < len(self.nodes):
                    raise KafkaException(f"{topic.topic} is not in sync")

    def _java(self, *options):
        # The optimising compiler would take most of a small machine after each restart.
        return super()._java(*options, "-XX:TieredStopAtLevel=1")


def insist(call, *arguments):
    """The campaign's own requests meet the faults too."""
    deadline = time.monotonic() + 180
    while True:
        try:
            return call(*arguments)
        except KafkaException:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.3)


def _results(futures):
    return [future.result() for future in futures.values()]
