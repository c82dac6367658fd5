"""The headers that a failed record travels with, written and read."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from kpctl import headers as names
from kpctl.headers import Header, Origin, read_number
from kpctl.pipeline.explanation import Explanation, shorten
from kpctl.pipeline.policy import LONGEST_WAIT, Kind
from kpctl.record import Record

_TRIMMED_MESSAGE_BYTES = 200
_MOST_ATTEMPTS = 2**31


class RetryState(NamedTuple):
    origin: Origin | None
    group: bytes | None
    attempts: int
    due: int


def retry_headers(
    record: Record, carried: Sequence[Header], attempts: int, due: int
) -> list[Header]:
    return [*_failed(record, carried, attempts), (names.DUE, b"%d" % due)]


def dead_letter_headers(
    record: Record, carried: Sequence[Header], attempts: int, error: Explanation, kind: Kind
) -> list[Header]:
    return [
        *_failed(record, carried, attempts),
        (names.ERROR_TYPE, error.type.encode()),
        (names.ERROR_MESSAGE, error.message.encode()),
        (names.ERROR_TRACE, error.trace.encode()),
        (names.ERROR_CLASS, b"retriable" if kind is Kind.RETRIABLE else b"unretriable"),
    ]


def without_trace(headers: Sequence[Header]) -> list[Header]:
    """For a dead letter that does not fit otherwise."""
    return [
        (name, shorten(value.decode(), _TRIMMED_MESSAGE_BYTES).encode())
        if name == names.ERROR_MESSAGE and value
        else (name, value)
        for name, value in headers
        if name != names.ERROR_TRACE
    ]


def read_retry(headers: Sequence[Header], now: int) -> RetryState:
    """A field that is malformed reads as absent."""
    found = dict(headers)
    topic = found.get(names.ORIGIN_TOPIC)
    partition = read_number(found.get(names.ORIGIN_PARTITION))
    offset = read_number(found.get(names.ORIGIN_OFFSET))
    origin = None
    if topic and partition is not None and offset is not None:
        timestamp = read_number(found.get(names.ORIGIN_TIMESTAMP))
        name = topic.decode(errors="replace")
        origin = Origin(name, partition, offset, -1 if timestamp is None else timestamp)
    due = read_number(found.get(names.DUE)) or 0
    # kpctl never asks for a longer wait. The extra hour allows for another machine's clock.
    if due > now + (LONGEST_WAIT + 3600) * 1000:
        due = 0
    attempts = min(read_number(found.get(names.ATTEMPTS)) or 0, _MOST_ATTEMPTS)
    return RetryState(origin, found.get(names.GROUP), attempts, due)


def _failed(record: Record, carried: Sequence[Header], attempts: int) -> list[Header]:
    message = record._message
    topic, partition, group, count = _recurring(
        message.topic(), message.partition(), record.group, attempts
    )
    offset = (names.ORIGIN_OFFSET, b"%d" % message.offset())
    timestamp = (names.ORIGIN_TIMESTAMP, b"%d" % message.timestamp()[1])
    return [*(carried and _kept(carried)), topic, partition, offset, timestamp, group, count]


def _kept(carried: Sequence[Header]) -> list[Header]:
    kept = [header for header in carried if header[0] not in names.OWN]
    if len(kept) < len(carried):
        kept += {name: value for name, value in carried if name in names.LINEAGE}.items()
    return kept


@lru_cache(maxsize=4096)
def _recurring(topic: str, partition: int, group: str | None, attempts: int) -> tuple[Header, ...]:
    return (
        (names.ORIGIN_TOPIC, topic.encode()),
        (names.ORIGIN_PARTITION, b"%d" % partition),
        (names.GROUP, (group or "").encode()),
        (names.ATTEMPTS, b"%d" % attempts),
    )
