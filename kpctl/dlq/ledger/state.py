"""The fold of a ledger's entries: what is replayed, what is discarded, and who is at work."""

from dataclasses import dataclass, field
from typing import Literal

from kpctl.dlq.ledger.entries import Action, Entry
from kpctl.dlq.ledger.offsets import OffsetSet
from kpctl.errors import ClusterError


@dataclass
class Run:
    """A run that has not finished."""

    start: Entry
    """The latest: whoever resumes a run starts it again."""
    seen: int = 0
    """When it last wrote, in epoch milliseconds."""
    key: str | None = None
    remaining: OffsetSet = field(default_factory=OffsetSet)
    """What it planned, less what any run has replayed or discarded since."""
    planned: int = 0
    replayed: int = 0


@dataclass
class LedgerState:
    problem: str | None = None
    """Why the ledger could not be read. Every state is then unknown."""
    replayed: OffsetSet = field(default_factory=OffsetSet)
    discarded: OffsetSet = field(default_factory=OffsetSet)
    """Shares nothing with `replayed`. What is in neither is open."""
    cuts: dict[int, int] = field(default_factory=dict)
    """A purge has deleted, or may at any moment delete, everything below these offsets."""
    unfinished: dict[str, Run] = field(default_factory=dict)
    holder: Run | None = None
    """The run that took the lease and has not given it up. It may have died."""
    position: int = 0
    """The ledger's offset after the last entry that was read."""
    _replayed_then_discarded: OffsetSet = field(default_factory=OffsetSet)

    def state_of(
        self, partition: int, offset: int
    ) -> Literal["open", "replayed", "discarded"] | None:
        if self.problem:
            return None
        if self.replayed.has(partition, offset):
            return "replayed"
        return "discarded" if self.discarded.has(partition, offset) else "open"

    def was_replayed(self, partition: int, offset: int) -> bool:
        """Whether or not it has been discarded since."""
        marks = (self.replayed, self._replayed_then_discarded)
        return any(marked.has(partition, offset) for marked in marks)

    def require(self) -> "LedgerState":
        """Raises `ClusterError` when the state is unknown."""
        if self.problem:
            raise ClusterError(self.problem)
        return self

    def apply(self, entry: Entry) -> None:
        self._mark(entry)
        self._follow_run(entry)

    def _mark(self, entry: Entry) -> None:
        if entry.action == Action.REPLAY:
            self.replayed.add(entry.offsets)
            self.discarded.remove(entry.offsets)
            self._replayed_then_discarded.remove(entry.offsets)
        elif entry.action == Action.DISCARD:
            self._replayed_then_discarded.add(entry.offsets.within(self.replayed))
            self.replayed.remove(entry.offsets)
            self.discarded.add(entry.offsets)
        elif entry.action == Action.RESTORE:
            # Discarding and restoring must not be a way to replay something twice.
            self.replayed.add(entry.offsets.within(self._replayed_then_discarded))
            self._replayed_then_discarded.remove(entry.offsets)
            self.discarded.remove(entry.offsets)
        elif entry.action == Action.CUT:
            for partition, cut in entry.positions.items():
                self.cuts[partition] = max(cut, self.cuts.get(partition, 0))

    def _follow_run(self, entry: Entry) -> None:
        if entry.action in (Action.REPLAY, Action.DISCARD):
            for other in self.unfinished.values():
                other.remaining.remove(entry.offsets)
        if entry.action == Action.START:
            self._pass_lease(entry)
        if (run := self.unfinished.get(entry.run)) is None:
            return
        run.seen = entry.at
        if entry.action == Action.PLAN:
            run.key = entry.key
            run.remaining.add(entry.offsets)
            run.planned += entry.offsets.count
        elif entry.action == Action.REPLAY:
            run.replayed += entry.offsets.count
        elif entry.action in (Action.FINISH, Action.CANCEL):
            del self.unfinished[entry.run]
        if entry.action in (Action.PAUSE, Action.FINISH, Action.CANCEL) and run is self.holder:
            self.holder = None

    def _pass_lease(self, start: Entry) -> None:
        # A run that left nothing to continue is over once another one starts.
        self.unfinished = {
            name: run for name, run in self.unfinished.items() if run.remaining or name == start.run
        }
        self.holder = self.unfinished.setdefault(start.run, Run(start))
        self.holder.start = start
