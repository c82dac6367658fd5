"""Count dead letters by cause, origin, group or key, in memory that does not grow with them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import compress
from operator import attrgetter
from typing import Any

from kpctl.dlq.letter import DeadLetter
from kpctl.dlq.times import iso_time

MOST_GROUPS = 10_000
SPARKLINE_WIDTH = 20
_LONGEST_TEXT = 1000
_BARS = "▁▂▃▄▅▆▇█"
_UNSETTLED = frozenset({"open", None})
_state = attrgetter("state")
_timestamp = attrgetter("timestamp")


def _key_text(letter: DeadLetter) -> str | None:
    key = letter.key
    return None if key is None else key[:_LONGEST_TEXT].decode(errors="backslashreplace")


GROUPINGS: Mapping[str, Callable[[DeadLetter], str | None]] = {
    "cause": attrgetter("cause"),
    "origin": attrgetter("origin_topic"),
    "group": attrgetter("group"),
    "key": _key_text,
}


@dataclass(slots=True)
class Group:
    """Dead letters that have something in common. The error is that of the first one read."""

    id: str | None
    type: str | None
    message: str | None
    count: int = 0
    open: int = 0
    first: int | None = None
    last: int | None = None
    arrivals: Counter[int] = field(default_factory=Counter)

    def as_json(self, state_known: bool) -> dict[str, Any]:
        return {
            "id": self.id,
            "open": self.open if state_known else None,
            "count": self.count,
            "type": self.type,
            "message": self.message,
            "first": iso_time(self.first),
            "last": iso_time(self.last),
        }


class Tally:
    """Takes batches as they are read, and can be looked at between them.

    Past `most` groups, the smaller half moves into `ungrouped`. A large group therefore survives
    however late it appears, but its count may then be too low.
    """

    def __init__(self, by: str = "cause", most: int = MOST_GROUPS) -> None:
        self._name_of = GROUPINGS[by]
        self._most = most
        self._groups: dict[str | None, Group] = {}
        self._shift = 10
        """Arrivals are counted in buckets of 2**shift milliseconds, which widen as needed."""
        self.count = 0
        self.ungrouped = 0
        self.first: int | None = None
        self.last: int | None = None
        self.oldest_open: int | None = None

    def add(self, letters: Iterable[DeadLetter]) -> None:
        members = defaultdict(list)
        for letter in letters:
            members[self._name_of(letter)].append(letter)
        for name, alike in members.items():
            if (group := self._groups.get(name)) is None:
                kind, message = _brief(alike[0].error_type), _brief(alike[0].error_message)
                group = self._groups[name] = Group(name, kind, message)
            self.count += len(alike)
            group.count += len(alike)
            states, times = list(map(_state, alike)), list(map(_timestamp, alike))
            group.open += states.count("open")
            if unsettled := list(compress(times, map(_UNSETTLED.__contains__, states))):
                self.oldest_open = _least(self.oldest_open, min(unsettled))
            self._add_times(group, times)
        if len(self._groups) > self._most:
            groups = self.groups()
            self.ungrouped += sum(group.count for group in groups[self._most // 2 :])
            self._groups = {group.id: group for group in groups[: self._most // 2]}

    def groups(self) -> list[Group]:
        """The largest first."""
        return sorted(self._groups.values(), key=lambda group: (-group.count, group.id or ""))

    def sparkline(self, group: Group) -> str:
        """The group's arrivals between the tally's `first` and `last`. A blank means none."""
        if self.first is None or self.last is None or not group.arrivals:
            return ""
        peak = max(group.arrivals.values())
        buckets = range(self.first >> self._shift, (self.last >> self._shift) + 1)
        counts = [group.arrivals[bucket] for bucket in buckets]
        return "".join(_BARS[(n * len(_BARS) - 1) // peak] if n else " " for n in counts)

    def _add_times(self, group: Group, times: list[int]) -> None:
        first, last = min(times), max(times)
        group.first, group.last = _least(group.first, first), _greatest(group.last, last)
        self.first, self.last = _least(self.first, first), _greatest(self.last, last)
        while (self.last >> self._shift) - (self.first >> self._shift) >= SPARKLINE_WIDTH:
            self._widen_buckets()
        shift, arrivals = self._shift, group.arrivals
        if first >> shift == last >> shift:
            arrivals[first >> shift] += len(times)
        else:
            arrivals.update([time >> shift for time in times])

    def _widen_buckets(self) -> None:
        self._shift += 1
        for group in self._groups.values():
            narrow, group.arrivals = group.arrivals, Counter()
            for bucket, count in narrow.items():
                group.arrivals[bucket >> 1] += count


def _least(known: int | None, other: int) -> int:
    return other if known is None or other < known else known


def _greatest(known: int | None, other: int) -> int:
    return other if known is None or other > known else known


def _brief(text: str | None) -> str | None:
    return text and text[:_LONGEST_TEXT]
