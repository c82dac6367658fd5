"""Read one header's bytes. Whatever is malformed reads as None, which means unknown."""

import re
from collections.abc import Callable
from datetime import UTC, datetime
from functools import lru_cache

from kpctl.headers import read_number as decimal
from kpctl.kafka.names import is_topic_name

Number = Callable[[bytes], int | None]
_NEGATIVE_OR_TEXT = re.compile(rb"[\x80-\xff]|[ -~]{4,}\Z")


def prose(value: bytes) -> str:
    """A message or trace, which is still worth reading when it was cut inside a character."""
    return value.decode("utf-8", "replace")


def name(value: bytes) -> str | None:
    try:
        return value.decode() or None
    except UnicodeDecodeError:
        return None


def topic(value: bytes) -> str | None:
    return _topic(value) if len(value) < 250 else None


@lru_cache(1024)
def _topic(value: bytes) -> str | None:
    text = prose(value)
    return text if is_topic_name(text) else None


def big_endian(*sizes: int) -> Number:
    """Text that happens to have the right length would be a partition past 500 million."""

    def read(value: bytes) -> int | None:
        if len(value) not in sizes or (value[0] >= 0x20 and _NEGATIVE_OR_TEXT.match(value)):
            return None
        return int.from_bytes(value)

    return read


def decimal_or(binary: Number) -> Number:
    """Decides on content, since the text `1234` is four bytes long too."""
    return lambda value: decimal(value) if value.isdigit() or value == b"-1" else binary(value)


def plus(amount: int, number: Number) -> Number:
    def read(value: bytes) -> int | None:
        found = number(value)
        return None if found is None or found + amount < 0 else found + amount

    return read


def iso_time(value: bytes) -> int | None:
    try:
        moment = datetime.fromisoformat(value.decode())
    except ValueError:
        return None
    since = moment.replace(tzinfo=moment.tzinfo or UTC) - datetime.fromtimestamp(0, UTC)
    return since // since.resolution // 1000 if since.days >= 0 else None
