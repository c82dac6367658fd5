"""One record of a dead-letter topic, whichever framework wrote it."""

from collections.abc import Sequence
from operator import itemgetter
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from kpctl.dlq.causes import Cause, find_cause
from kpctl.dlq.dialects import embedded
from kpctl.dlq.dialects.model import Layout
from kpctl.dlq.dialects.table import ARROYO, SPRING_CLOUD_STREAM
from kpctl.headers import Header
from kpctl.message import Message, read_headers

if TYPE_CHECKING:
    from kpctl.dlq.dialects import Dialects

T = TypeVar("T")
_name = itemgetter(0)


class _Fact(Generic[T]):
    """An attribute that is read from its header on each use. None means unknown."""

    def __set_name__(self, _: type, name: str) -> None:
        self._name = name

    def __get__(self, letter: "DeadLetter", _: type) -> T | None:
        found: T | None = letter.fact(self._name)
        return found


class DeadLetter:
    """Cheap to make: the headers are fetched once, at first need, and nothing is decoded early."""

    __slots__ = (
        "_cause",
        "_dialects",
        "_embedded",
        "_facts",
        "_headers",
        "_layout",
        "message",
        "state",
    )
    _headers: Sequence[Header] | None
    _facts: Sequence[Header]
    """The headers that the layout's positions refer to."""
    _embedded: embedded.Embedded | None

    def __init__(self, message: Message, dialects: "Dialects") -> None:
        self.message = message
        self.state: str | None = None
        """`open`, `replayed` or `discarded`, set by the scan. None when the ledger is unknown."""
        self._dialects = dialects
        self._layout: Layout | None = None
        self._cause: Cause | None = None

    origin_offset = _Fact[int]()
    origin_timestamp = _Fact[int]()
    group = _Fact[str]()
    attempts = _Fact[int]()
    error_type = _Fact[str]()
    error_message = _Fact[str]()
    error_trace = _Fact[str]()
    error_class = _Fact[str]()
    replay_of = _Fact[str]()
    replay_run = _Fact[str]()

    @property
    def id(self) -> str:
        return f"{self.message.partition()}:{self.message.offset()}"

    @property
    def partition(self) -> int:
        return self.message.partition()

    @property
    def offset(self) -> int:
        return self.message.offset()

    @property
    def timestamp(self) -> int:
        """Epoch milliseconds."""
        return self.message.timestamp()[1]

    @property
    def key(self) -> bytes | None:
        return self.message.key()

    @property
    def value(self) -> bytes | None:
        """The bytes as stored."""
        return self.message.value()

    @property
    def payload(self) -> bytes | None:
        """The value without the framing that a dialect put around it."""
        self._layout or self._read()
        return self._embedded.payload if self._embedded else self.message.value()

    @property
    def framing(self) -> embedded.Embedded | None:
        self._layout or self._read()
        return self._embedded

    @property
    def headers(self) -> Sequence[Header]:
        """All of them, in order. Empty when they are unreadable."""
        self._layout or self._read()
        return self._headers or []

    @property
    def headers_unreadable(self) -> bool:
        """A header's name is not UTF-8, and the client then gives none of them."""
        self._layout or self._read()
        return self._headers is None

    @property
    def app_headers(self) -> list[Header]:
        """The headers less the dialect's own and kpctl's."""
        layout = self._layout or self._read()
        headers = self._headers or ()
        if self._embedded:
            layout = self._dialects.layout(tuple(map(_name, headers)))
        return [headers[position] for position in layout.application]

    @property
    def dialect(self) -> str:
        return (self._layout or self._read()).dialect.name

    @property
    def layout(self) -> Layout:
        return self._layout or self._read()

    @property
    def origin_topic(self) -> str | None:
        pattern = (self._layout or self._read()).dialect.topic_pattern
        topic: str | None = (
            self._dialects.origin_by_name(pattern) if pattern else self.fact("origin_topic")
        )
        return topic

    @property
    def origin_partition(self) -> int | None:
        partition: int | None = self.fact("origin_partition")
        # Arroyo's Rust producer writes the offset in both headers.
        if (self._layout or self._read()).dialect is ARROYO and partition == self.origin_offset:
            return None
        return partition if partition is not None and partition < 2**31 else None

    @property
    def replays(self) -> int:
        return self.fact("replays") or 0

    @property
    def cause(self) -> str:
        return (self._cause or self.cause_detail).id

    @property
    def cause_detail(self) -> Cause:
        if self._cause is None:
            at = (self._layout or self._read()).positions
            facts = self._facts
            self._cause = find_cause(
                self.fact("error_type"),
                facts[at["error_message"]][1] if "error_message" in at else None,
                facts[at["error_trace"]][1] if "error_trace" in at else None,
            )
        return self._cause

    def fact(self, name: str) -> Any:
        """What the dialect's header for `name` says, or None."""
        if (found := (self._layout or self._read()).readers.get(name)) is None:
            return None
        position, read = found
        value = self._facts[position][1]
        return None if value is None else read(value)

    def _read(self) -> Layout:
        try:
            headers = self._headers = read_headers(self.message) or ()
        except (SystemError, UnicodeDecodeError):
            # The client is left with a half-built list, so it must never be asked again.
            headers, self._headers = (), None
        layout = self._dialects.layout(tuple(map(_name, headers)))
        self._facts, self._embedded = headers, None
        if "error_type" not in layout.positions and (framed := embedded.unpack(self.value)):
            facts = [*headers, *framed.headers]
            inner = self._dialects.layout(tuple(map(_name, facts)))
            if inner.dialect is SPRING_CLOUD_STREAM:
                layout, self._facts, self._embedded = inner, facts, framed
        self._layout = layout
        return layout

    def __repr__(self) -> str:
        return f"<DeadLetter {self.id} {self.state}>"
