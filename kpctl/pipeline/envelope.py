"""The headers that a failed record travels with, written and read."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from msgspec import Struct

from kpctl import headers as names
from kpctl.headers import Header, Origin, read_number
from kpctl.pipeline.explanation import explain, shorten
from kpctl.pipeline.job import Failure
from kpctl.pipeline.policy import LONGEST_WAIT

_TRIMMED_MESSAGE_BYTES = 200
_MOST_ATTEMPTS = 2**31
_ERROR_CLASSES = {kind: (names.ERROR_CLASS, kind.encode()) for kind in ("retriable", "unretriable")}


class RetryState(Struct, gc=False):
    origin: Origin | None
    group: bytes | None
    attempts: int
    due: int


def failure_headers(failure: Failure[Any], carried: Sequence[Header], now: float) -> list[Header]:
    """For the record's retry, or its dead letter. `now` is in epoch seconds."""
    job, verdict = failure.job, failure.verdict
    message = job._message
    topic, partition, group, attempts = _recurring(
        message.topic(), message.partition(), job.group, failure.attempts
    )
    offset = (names.ORIGIN_OFFSET, b"%d" % message.offset())
    timestamp = (names.ORIGIN_TIMESTAMP, b"%d" % message.timestamp()[1])
    headers = [*(carried and kept(carried)), topic, partition, offset, timestamp, group, attempts]
    if verdict.delay is not None:
        headers.append((names.DUE, b"%d" % math.ceil((now + verdict.delay) * 1000)))
        return headers
    said = explain(failure.error)
    headers += (
        (names.ERROR_TYPE, said.type.encode()),
        (names.ERROR_MESSAGE, said.message.encode()),
        (names.ERROR_TRACE, said.trace.encode()),
        _ERROR_CLASSES[verdict.kind],
    )
    return headers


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


def kept(carried: Sequence[Header]) -> list[Header]:
    """What travels on from one failure to the next: the application's, and a replay's lineage."""
    headers = [header for header in carried if header[0] not in names.OWN]
    if len(headers) < len(carried):
        headers += {name: value for name, value in carried if name in names.LINEAGE}.items()
    return headers


@lru_cache(maxsize=4096)
def _recurring(topic: str, partition: int, group: str | None, attempts: int) -> tuple[Header, ...]:
    return (
        (names.ORIGIN_TOPIC, topic.encode()),
        (names.ORIGIN_PARTITION, b"%d" % partition),
        (names.GROUP, (group or "").encode()),
        (names.ATTEMPTS, b"%d" % attempts),
    )
