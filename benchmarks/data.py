"""The records that jobs read. Seeded, and run in a process of its own: see `Bench.apart`."""

import io
import random
from dataclasses import dataclass

import orjson

from tests.support.plain import PlainKafka

SCHEMA = {
    "type": "record",
    "name": "Order",
    "fields": [
        {"name": "id", "type": "long"},
        {"name": "customer", "type": "string"},
        {"name": "total", "type": "double"},
        {"name": "currency", "type": "string"},
        {"name": "note", "type": "string"},
    ],
}
_FIRST_SCHEMA = b"\0\0\0\0\1"
_ERRORS = [("OperationalError", "connection to 10.0.3.{}, port 5432 failed: timeout expired")] * 16
_ERRORS += [("TimeoutError", "the payment gateway did not answer for order {} within 30s")] * 3
_ERRORS += [("ValueError", "order {} has a negative total")]
_FRAME = (
    '  File "/app/billing/step{0}.py", line {0}1, in charge\n    return gateway.charge(order)\n'
)
_TRACE = "Traceback (most recent call last):\n" + "".join(map(_FRAME.format, range(16)))
_AS_LETTERS = str.maketrans("0123456789", "ghijklmnop")


@dataclass(frozen=True)
class Orders:
    """JSON orders of about `size` bytes, whose ids count from 0. A key is `id % keys`."""

    count: int
    size: int = 200
    partitions: int = 6
    keys: int = 10_000
    avro: bool = False
    scales: bool = True

    def records(self, topic):
        chance = random.Random(1)
        for number in range(self.count):
            key = f"c-{number % self.keys:05}"
            note = chance.randbytes(max(self.size - 76, 0) // 2).hex()
            order = {"id": number, "customer": key, "total": number % 997 + 0.5}
            order |= {"currency": "EUR", "note": note}
            value = _avro(order) if self.avro else orjson.dumps(order)
            yield {"key": key, "value": value, "partition": number % self.keys % self.partitions}


@dataclass(frozen=True)
class Letters(Orders):
    """Dead letters with traces of 1.5 KB, from `<topic>-origin`. Four in five share one cause."""

    distinct: bool = False
    """No two messages are alike, even with their numbers masked."""

    def records(self, topic):
        for number, record in enumerate(super().records(topic)):
            kind, message = _ERRORS[number % len(_ERRORS)]
            message = message.format(number % 250 if "10.0" in message else number)
            if self.distinct:
                message += f" for tenant {str(number).translate(_AS_LETTERS)}"
            record["headers"] = [
                ("tenant", "acme"),
                ("kp-origin-topic", f"{topic}-origin"),
                ("kp-origin-partition", str(record["partition"])),
                ("kp-origin-offset", str(number)),
                ("kp-origin-timestamp", str(1_700_000_000_000 + number)),
                ("kp-group", f"{topic}-group"),
                ("kp-attempts", "4"),
                ("kp-error-type", kind),
                ("kp-error-message", message),
                ("kp-error-trace", f"{_TRACE}{kind}: {message}\n"),
                ("kp-error-class", "retriable"),
            ]
            yield record


@dataclass(frozen=True)
class Foreign(Orders):
    """The headers of the first sample that the tests have of another framework's dead letters."""

    dialect: str = ""

    def records(self, topic):
        from tests.formats.samples import CASES

        sample = next(case for case in CASES.values() if case["dialect"] == self.dialect)
        return ({**r, "headers": sample["record"]["headers"]} for r in super().records(topic))


@dataclass(frozen=True)
class Ledger(Orders):
    """Entries that each discard one dead letter."""

    def records(self, topic):
        from kpctl.dlq.ledger.entries import Action, Entry, encode_entry
        from kpctl.dlq.ledger.offsets import OffsetSet

        for number in range(self.count):
            offsets = OffsetSet.of([(number % 6, number // 6)])
            yield encode_entry(Entry(Action.DISCARD, f"{number:08x}", "bench", offsets=offsets))


def _avro(order):
    import fastavro

    out = io.BytesIO()
    fastavro.schemaless_writer(out, SCHEMA, order)
    return _FIRST_SCHEMA + out.getvalue()


def load(bootstrap, topic, shape):
    """Dead letters are compressed, as kpctl writes them. Orders are not, as Java's default is."""
    compression = "none" if type(shape) is Orders else "lz4"
    PlainKafka(bootstrap).send(topic, shape.records(topic), {"compression.type": compression})


def write_lines(file, shape):
    with file.open("wb") as out:
        out.writelines(record["value"] + b"\n" for record in shape.records(""))
