"""Set up and inspect Kafka with the plain client, so that kpctl never checks itself."""

import ctypes
import sys
import time
import uuid
from contextlib import suppress

from confluent_kafka import (
    OFFSET_BEGINNING,
    Consumer,
    KafkaError,
    KafkaException,
    Producer,
    TopicPartition,
)
from confluent_kafka.admin import (
    AdminClient,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    NewTopic,
)


def wait_until(condition, timeout=60, what=None):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what or condition}"
        time.sleep(0.05)
    return result


def unique(prefix):
    return f"{prefix}-{uuid.uuid4().hex[:8]}"


def not_utf8():
    """The client takes only text as a header's name, so overwrite a fresh string's last byte."""
    name = unique("name")
    ctypes.memset(id(name) + sys.getsizeof(name) - 2, 0xFF, 1)
    return name


class PlainKafka:
    def __init__(self, bootstrap, settings=None):
        self.bootstrap = bootstrap
        self.settings = {
            "bootstrap.servers": bootstrap,
            "allow.auto.create.topics": False,
            "log_level": 0,
            **(settings or {}),
        }
        self.admin = AdminClient(self.settings)

    def create(self, prefix="orders", partitions=3, config=None, *, name=None):
        """Makes a topic, with a fresh name unless `name` is given, and returns the name."""
        name = name or unique(prefix)
        new = NewTopic(name, partitions, -1, config=config or {})
        self.admin.create_topics([new])[name].result()
        wait_until(lambda: self.partitions(name) == partitions)
        return name

    def delete(self, topic):
        self.admin.delete_topics([topic])[topic].result()
        wait_until(lambda: not self.partitions(topic))

    def partitions(self, topic):
        """0 for a topic that does not exist."""
        return len(self.admin.list_topics(topic, timeout=30).topics[topic].partitions)

    def config(self, topic):
        resource = ConfigResource("topic", topic)
        entries = self.admin.describe_configs([resource])[resource].result()
        return {name: entry.value for name, entry in entries.items()}

    def configure(self, topic, config):
        entries = [
            ConfigEntry(name, value, incremental_operation=AlterConfigOpType.SET)
            for name, value in config.items()
        ]
        resource = ConfigResource("topic", topic, incremental_configs=entries)
        self.admin.incremental_alter_configs([resource])[resource].result()
        wait_until(lambda: config.items() <= self.config(topic).items())

    def producer(self, settings=None):
        safe = {"partitioner": "murmur2_random", "enable.idempotence": True, "retry.backoff.ms": 20}
        return Producer({**self.settings, **safe, "message.max.bytes": 10**8, **(settings or {})})

    def send(self, topic, records, settings=None):
        """Each record is a value, or a dict of `Producer.produce` arguments."""
        producer = self.producer(settings)
        errors = []
        for count, record in enumerate(records, 1):
            fields = record if isinstance(record, dict) else {"value": record}
            producer.produce(topic, on_delivery=lambda e, _: e and errors.append(e), **fields)
            if count % 20_000 == 0:
                producer.flush()
        assert producer.flush(60) == 0
        assert not errors, errors[0]

    def read(self, topic, isolation="read_committed"):
        """Every message now in the topic, by partition and offset."""
        reading = {
            "group.id": "plain-reader",
            "enable.auto.commit": False,
            "enable.partition.eof": True,
            "isolation.level": isolation,
            "fetch.wait.max.ms": 10,
            "fetch.queue.backoff.ms": 10,
        }
        unfinished = set(range(self.partitions(topic)))
        assert unfinished, f"{topic} does not exist"
        messages = []
        deadline = time.monotonic() + 120
        with Consumer({**self.settings, **reading}) as consumer:
            consumer.list_topics(topic, timeout=30)  # or the first fetch waits half a second
            consumer.assign([TopicPartition(topic, p, OFFSET_BEGINNING) for p in unfinished])
            while unfinished:
                assert time.monotonic() < deadline, f"timed out reading {topic}"
                for message in consumer.consume(10_000, 0.02):
                    if not message.error():
                        messages.append(message)
                    elif message.error().code() == KafkaError._PARTITION_EOF:
                        unfinished.discard(message.partition())
                    else:
                        raise KafkaException(message.error())
        return sorted(messages, key=lambda message: (message.partition(), message.offset()))

    def committed(self, group, topic):
        """The group's offset in each partition where it has one."""
        partitions = [TopicPartition(topic, p) for p in range(self.partitions(topic))]

        def ask():
            with suppress(KafkaException):  # while the coordinator starts
                return consumer.committed(partitions, 10)

        # Not the admin client's call, which crashes on a coordinator that is starting.
        with Consumer(
            {**self.settings, "group.id": group, "enable.auto.commit": False}
        ) as consumer:
            return {at.partition: at.offset for at in wait_until(ask) if at.offset >= 0}
