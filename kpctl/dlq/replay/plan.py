"""What a replay will send, and where."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from kpctl.dlq.ledger.offsets import OffsetSet
from kpctl.dlq.ledger.state import Run
from kpctl.dlq.replay.options import ReplayOptions
from kpctl.dlq.replay.routes import Route, Source
from kpctl.dlq.replay.tally import Tally
from kpctl.dlq.replay.transforms import transform_name
from kpctl.kafka.groups import Group
from kpctl.text import plural
from kpctl.units import format_duration

_READERS_SHOWN = 10


@dataclass
class ReplayPlan:
    topic: str
    options: ReplayOptions
    key: str
    """The same for every rerun of one command."""
    position: int
    """How far the ledger had been read."""
    resumes: Run | None
    ends: dict[int, int] = field(default_factory=dict)
    letters: OffsetSet = field(default_factory=OffsetSet)
    unrouted: OffsetSet = field(default_factory=OffsetSet)
    """Those that `failed` counts, which have nowhere to go."""
    routes: dict[Source, Route] = field(default_factory=dict)
    counts: Counter[Route] = field(default_factory=Counter)
    failed: Tally = field(default_factory=Tally)
    skipped: Tally = field(default_factory=Tally)
    groups: dict[str, Group | None] = field(default_factory=dict)
    readers: dict[str, list[str]] | None = None
    """The groups that read each topic. None when the cluster will not say."""
    notes: list[str] = field(default_factory=list)

    @property
    def count(self) -> int:
        """How many will be sent, unless some turn out to be twins or cannot be copied."""
        return self.letters.count

    @property
    def matched(self) -> int:
        return self.count + self.failed.total + self.skipped.total

    def handlers_of(self, route: Route) -> list[str]:
        """The groups whose commits show that a copy was handled."""
        return (
            [route.group] if route.group else (self.readers or {}).get(route.destination.name, [])
        )

    def lines(self) -> list[str]:
        lines = []
        if run := self.resumes:
            lines.append(
                f"Resuming run {run.start.run} by {run.start.who}, which replayed "
                f"{run.replayed:,} of {run.planned:,}. Later arrivals are left for another run."
            )
        if self.count:
            lines.append(f"Replay {plural(self.count, 'dead letter')} from {self.topic}:")
        else:
            lines.append(f"Nothing to replay from {self.topic}.")
        # Routes from several origins read the same when --to sends them all one way.
        alike: Counter[tuple[str, str | None]] = Counter()
        for route, count in self.counts.items():
            where = f"{route.destination.name}{self._audience(route)}"
            alike[where, None if route.is_retry else self._others(route)] += count
        for (where, others), count in alike.most_common():
            lines += [f"  {count:,} to {where}"] + [f"    {others}"] * bool(others)
        return [
            *lines,
            *(self._manner() if self.count else []),
            *self.failed.lines("cannot be sent"),
            *self.skipped.lines("skipped"),
            *self.notes,
        ]

    def as_json(self) -> list[dict[str, Any]]:
        return [
            {
                "topic": route.destination.name,
                "count": count,
                "group": route.group,
                "group_running": (group := self.groups.get(route.group or ""))
                and group.members > 0,
                "other_groups": self._other_groups(route),
            }
            for route, count in self.counts.most_common()
        ]

    def _audience(self, route: Route) -> str:
        if route.group is None:
            return ""
        if (group := self.groups[route.group]) is None:
            status = "unknown whether it is running"
        elif group.members:
            status = f"running, {plural(group.members, 'member')}"
        else:
            status = "not running" if group.exists else "does not exist"
        return f", for group {route.group} ({status})"

    def _other_groups(self, route: Route) -> list[str] | None:
        if self.readers is None:
            return None
        return [
            name for name in self.readers.get(route.destination.name, []) if name != route.group
        ]

    def _others(self, route: Route) -> str:
        if (others := self._other_groups(route)) is None:
            return "the cluster does not say which other groups read it"
        if not others:
            return f"no {'other ' if route.group else ''}group is known to read it"
        names = ", ".join(others[:_READERS_SHOWN]) + (", ..." if others[_READERS_SHOWN:] else "")
        if route.for_group_only:
            return f"also read by {names}: kpctl groups skip the copies, other clients get them"
        return f"read by {names}, which will get the copies"

    def _manner(self) -> list[str]:
        options, lines = self.options, []
        if options.transform:
            lines.append(f"The copies are {transform_name(options.transform)}.")
        if options.from_origin:
            lines.append("The source records are sent, where they still exist.")
        if options.canary:
            lines.append(f"The first {options.canary:,} must be handled before the rest go.")
        if options.rate:
            needed = format_duration(self.count / options.rate)
            lines.append(f"At most {options.rate:,g} a second, which takes about {needed}.")
        if not options.transactional:
            lines.append("Without transactions, a crash or a second writer can send some twice.")
        return lines
