"""A main topic and its dead letters, written with the plain client."""

from confluent_kafka import Consumer, TopicPartition

from tests.support.plain import unique


class Outage:
    """The group exists, and has read nothing."""

    def __init__(self, kafka, partitions=1, config=None):
        self.kafka = kafka
        self.topic = kafka.create("orders", partitions, config)
        self.group = unique("billing")
        self.dlq = kafka.create(name=f"{self.group}-{self.topic}-deadletter", partitions=partitions)
        self.ledger = f"{self.dlq}-ledger"
        self.partitions = partitions
        self._made = 0
        self.commit({0: 0})

    def letter(self, value=None, *, key=None, headers=(), partition=None, **facts):
        """Arguments for `produce`. A fact such as `origin_topic=None` leaves its header out."""
        number, self._made = self._made, self._made + 1
        partition = number % self.partitions if partition is None else partition
        facts = {
            "origin_topic": self.topic,
            "origin_partition": partition,
            "origin_offset": 1_000_000 + number,
            "origin_timestamp": 1_700_000_000_000 + number,
            "group": self.group,
            "attempts": 4,
            "error_type": "OperationalError",
            "error_message": f"connection {number} refused",
            **facts,
        }
        own = [(f"kp-{k.replace('_', '-')}", str(v)) for k, v in facts.items() if v is not None]
        return {
            "value": b'{"n":%d}' % number if value is None else value,
            "key": key,
            "headers": [*headers, *own],
            "partition": partition,
        }

    def fail(self, count, **options):
        self.add(*(self.letter(**options) for _ in range(count)))

    def add(self, *letters):
        # An idempotent producer takes half a second to start.
        self.kafka.send(self.dlq, letters, {"enable.idempotence": False, "max.in.flight": 1})

    def copies(self, isolation="read_committed"):
        return self.kafka.read(self.topic, isolation)

    def values(self):
        return [copy.value() for copy in self.copies()]

    def stored(self):
        """The offsets that the dead-letter topic still holds."""
        return [message.offset() for message in self.kafka.read(self.dlq)]

    def commit(self, offsets, topic=None, group=None):
        group = group or self.group
        places = [TopicPartition(topic or self.topic, p, at) for p, at in offsets.items()]
        with Consumer({**self.kafka.settings, "group.id": group}) as consumer:
            consumer.commit(offsets=places, asynchronous=False)

    def handle_copies(self):
        self.commit({copy.partition(): copy.offset() + 1 for copy in self.copies()})


def numbered(numbers):
    return [b'{"n":%d}' % number for number in numbers]
