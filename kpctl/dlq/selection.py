"""Which dead letters a command is about."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from pyroaring import BitMap64

from kpctl.dlq.ids import Offsets, Span, format_ids, parse_ids, within
from kpctl.dlq.times import Moment, to_millis
from kpctl.dlq.where import Where
from kpctl.errors import UsageError

STATES = ("open", "replayed", "discarded")
SHORTEST_CAUSE = 3

Texts = str | Sequence[str]
_BY_CONTENT = ("cause", "key", "origin", "error", "header", "grep", "where")


@dataclass(frozen=True, kw_only=True)
class Selection:
    """Selectors, all of which must hold. Making one checks it, and raises `UsageError`.

    Of several ids, causes, keys or origins, any one will do. Several values of `error`, `header`,
    `grep` or `where` must all hold.
    """

    ids: Texts = ()
    """Such as `3:17` or `3:10-40`."""
    offsets: Offsets | None = None
    """Ids as a set, for those who have too many to spell."""
    cause: Texts = ()
    """A cause's id, or its start."""
    key: Texts = ()
    origin: Texts = ()
    error: Texts = ()
    """Part of the error's type or message, in any case."""
    header: Texts = ()
    """`NAME` or `NAME=VALUE`."""
    grep: Texts = ()
    """Plain text in the key, the value or a header's value, in any case."""
    where: Texts = ()
    """A jq expression over the JSON that `dlq list` prints."""
    since: Moment | None = None
    until: Moment | None = None
    state: str | None = None
    """`open`, `replayed`, `discarded` or `any`. Left out, it is `open` for most commands."""
    limit: int | None = None
    """Only the first so many, by partition and then offset."""

    def __post_init__(self) -> None:
        for name in _BY_CONTENT:
            # An unset shell variable must not widen what a command acts on.
            if not all(text.strip() for text in self.texts(name)):
                raise UsageError(f"--{name} is empty: give it a value, or leave it out")
        if any(text.startswith("=") for text in self.texts("header")):
            raise UsageError("--header needs a name: write NAME or NAME=VALUE")
        if any(len(text) < SHORTEST_CAUSE for text in self.texts("cause")):
            raise UsageError(f"--cause needs at least {SHORTEST_CAUSE} characters of a cause's id")
        if self.state not in (*STATES, "any", None):
            raise UsageError(f"--state is {', '.join(STATES)} or any, not {self.state!r}")
        if self.limit is not None and self.limit < 1:
            raise UsageError("--limit must be 1 or more")
        if self.period is not None and not self.period:
            raise UsageError("--since must be earlier than --until")
        for expression in self.texts("where"):
            Where(expression)
        _ = self.spans

    def texts(self, name: str) -> Sequence[str]:
        """The values of one selector."""
        given: Texts = getattr(self, name)
        return (given,) if isinstance(given, str) else given

    @cached_property
    def spans(self) -> list[Span]:
        return parse_ids(self.texts("ids"))

    @cached_property
    def period(self) -> range | None:
        """The timestamps allowed: from `since`, and before `until`. Ages are pinned once."""
        if self.since is None and self.until is None:
            return None
        return range(
            -(2**63) if self.since is None else to_millis(self.since),
            2**63 if self.until is None else to_millis(self.until),
        )

    @property
    def reads_content(self) -> bool:
        """Whether it takes more than a record's id and state to tell if it is selected."""
        return self.period is not None or any(self.texts(name) for name in _BY_CONTENT)

    @property
    def narrows(self) -> bool:
        """Whether any selector other than the state was given."""
        named = bool(self.spans) or self.offsets is not None
        return named or self.reads_content or self.limit is not None

    def arguments(self) -> list[str]:
        """The selectors as words of a command line, with ages as they were typed."""
        words = [*self.texts("ids"), *format_ids(self.offsets or {})]
        for name in _BY_CONTENT:
            words += [word for text in self.texts(name) for word in (f"--{name}", text)]
        for name in ("since", "until", "state", "limit"):
            if (given := getattr(self, name)) is not None:
                words += [f"--{name}", str(given)]
        return words

    def candidates(self, partition: int, bounds: range) -> BitMap64:
        """The offsets of `bounds` that the ids allow."""
        allowed = within(self.spans, partition, bounds) if self.spans else BitMap64(bounds)
        if self.offsets is not None:
            allowed &= self.offsets.get(partition, BitMap64())
        return allowed
