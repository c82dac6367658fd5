"""The record that handlers receive."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from kpctl.codecs.json import read_json
from kpctl.codecs.schemas.registry import decode_for_handler
from kpctl.headers import PREFIX, Header, Origin
from kpctl.message import Message, StoredMessage

if TYPE_CHECKING:
    from structlog.stdlib import BoundLogger


class Record:
    """One Kafka record. On a retry, the coordinates and timestamp are those on the main topic."""

    __slots__ = ("_message", "attempt", "group", "traceparent")

    traceparent: bytes | None
    """Names the span of the call that failed. Only tracing sets it."""

    def __init__(
        self,
        value: bytes | None = None,
        *,
        key: bytes | None = None,
        headers: Iterable[Header] = (),
        topic: str = "topic",
        partition: int = 0,
        offset: int = 0,
        timestamp: int = 0,
        attempt: int = 1,
        group: str | None = None,
    ) -> None:
        origin = Origin(topic, partition, offset, timestamp)
        self._message: Message = StoredMessage(key, value, headers, origin)
        self.attempt = attempt
        """Which call of the handler this is for the record, from 1."""
        self.group = group

    @property
    def key(self) -> bytes | None:
        return self._message.key()

    @property
    def value(self) -> bytes | None:
        return self._message.value()

    @property
    def headers(self) -> list[Header]:
        """The application's headers in order, repeats included, without kpctl's own."""
        return [h for h in self._message.headers() or () if not h[0].startswith(PREFIX)]

    @property
    def topic(self) -> str:
        return self._message.topic()

    @property
    def partition(self) -> int:
        return self._message.partition()

    @property
    def offset(self) -> int:
        return self._message.offset()

    @property
    def timestamp(self) -> int:
        """Epoch milliseconds."""
        return self._message.timestamp()[1]

    @property
    def log(self) -> "BoundLogger":
        """A logger whose every line names this record."""
        from kpctl.telemetry.logs import record_logger

        return record_logger(self)

    def json(self) -> Any:
        """The value as JSON. Raises `DecodeError`, which is unretriable, when it is not."""
        return read_json(self._message.value())

    def decode(self, *, key: bool = False) -> Any:
        """The value, or the key, read with the registry's schema that it names. Null gives None.

        Malformed data raises `DecodeError`, which is unretriable. A registry outage is retriable.
        """
        return decode_for_handler(self.key if key else self.value, self.headers, key=key)

    def replace(self, **changes: Any) -> "Record":
        """A copy with other arguments, for middleware. Retries still carry the original."""
        names = ("value", "key", "headers", "topic", "partition", "offset", "timestamp")
        kept = {name: getattr(self, name) for name in (*names, "attempt", "group")}
        return Record(**kept | changes)

    def __repr__(self) -> str:
        return f"<Record {self.topic}:{self.partition}:{self.offset} attempt {self.attempt}>"
