"""How a dialect is described, and where that puts each fact among a record's headers."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from kpctl import headers as kp
from kpctl.dlq.dialects import values

Reader = Callable[[bytes], Any]

READERS: Mapping[str, Reader] = {
    "origin_topic": values.topic,
    "origin_partition": kp.read_number,
    "origin_offset": kp.read_number,
    "origin_timestamp": kp.read_number,
    "group": values.name,
    "attempts": kp.read_number,
    "error_type": values.name,
    "error_message": values.prose,
    "error_trace": values.prose,
    "error_class": values.name,
    "key": bytes,
    "replays": kp.read_number,
    "replay_of": values.name,
    "replay_run": values.name,
}
"""Every fact that a header can hold, with its usual encoding."""


class Headers:
    """Which header holds each fact. Given several, the first that is present counts.

    `read` picks among repeats. Headers that are `together` are written as one block for each
    failure and are read from one block only, so that an older failure's optional members do not
    leak into the newest. A block ends when a name repeats, or at one of `openers`.
    """

    def __init__(
        self,
        prefix: str = "",
        *,
        read: Literal["first", "last"] = "last",
        together: bool = False,
        openers: Iterable[str] = (),
        **facts: str | tuple[str, ...],
    ) -> None:
        self._read, self._together = read, together
        self._openers = {prefix + name for name in openers}
        self._facts = {
            fact: [prefix + name for name in ((names,) if isinstance(names, str) else names)]
            for fact, names in facts.items()
        }
        self.names = self._openers.union(*self._facts.values())

    def locate(self, names: Sequence[str]) -> dict[str, int]:
        """The position in `names` of each fact that is there."""
        blocks: list[dict[str, int]] = []
        for position, name in enumerate(names):
            if name in self.names:
                if not blocks or name in blocks[-1] or name in self._openers:
                    blocks.append({})
                blocks[-1][name] = position
        if self._read == "first":
            blocks.reverse()
        considered = blocks[-1:] if self._together else blocks
        found = {name: position for block in considered for name, position in block.items()}
        return {
            fact: found[name]
            for fact, choices in self._facts.items()
            for name in reversed(choices)
            if name in found
        }


@dataclass(frozen=True)
class Dialect:
    name: str
    marks: Sequence[set[str]] = ()
    """A record that has every header of any one set is in this dialect."""
    headers: Sequence[Headers] = ()
    readers: Mapping[str, Reader] = field(default_factory=dict)
    """For the facts that are not in their usual encoding."""
    also_owns: Sequence[str] = ()
    """Headers that a replay removes beside those that are read. A final `*` makes a prefix."""
    unless: str | None = None
    """A header that rules the dialect out."""
    prepends: bool = False
    """It writes in front of the headers that are there, where others write behind them."""
    everyday_names: bool = False
    """Applications use the marks too, so any other dialect on the record wins."""
    topic_pattern: str | None = None
    """Finds `<group>-<origin>` in the dead-letter topic's name, where no header has the origin."""

    def owns(self, name: str) -> bool:
        return any(name in part.names for part in self.headers) or any(
            name.startswith(own[:-1]) if own.endswith("*") else name == own
            for own in self.also_owns
        )


_LINEAGE = Headers(replays=kp.REPLAYS, replay_of=kp.REPLAY_OF, replay_run=kp.REPLAY_RUN)


@dataclass(frozen=True, slots=True)
class Layout:
    """What one sequence of header names means. A topic has few, so each is worked out once."""

    dialect: Dialect
    positions: Mapping[str, int]
    readers: Mapping[str, tuple[int, Reader]]
    """For each fact that is there: its position, and how to read it."""
    application: Sequence[int]
    """The positions of the headers that a replay keeps."""


def lay_out(dialect: Dialect, names: Sequence[str], *, guessed: bool = False) -> Layout:
    """A `guessed` dialect is good enough to read by, but not to remove a header by."""
    positions = _LINEAGE.locate(names)
    for part in dialect.headers:
        positions |= part.locate(names)
    application = [
        position
        for position, name in enumerate(names)
        if name not in kp.OWN and (guessed or not dialect.owns(name))
    ]
    readers = {
        fact: (position, dialect.readers.get(fact, READERS[fact]))
        for fact, position in positions.items()
    }
    return Layout(dialect, positions, readers, application)
