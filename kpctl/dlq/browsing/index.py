"""The dead letters that a scan has found so far, as sets of ids."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from threading import Lock

from kpctl.dlq.browsing.labels import Labels
from kpctl.dlq.ids import Place
from kpctl.dlq.ledger.offsets import OffsetSet
from kpctl.dlq.ledger.state import LedgerState
from kpctl.dlq.letter import DeadLetter
from kpctl.dlq.stats import Tally


@dataclass(frozen=True)
class CauseSummary:
    id: str
    type: str | None
    message: str | None
    count: int
    """In the state that was asked for. The times and the sparkline cover every state."""
    first: int | None
    last: int | None
    sparkline: str
    example: Place


class Index:
    """It holds no states: each question brings its ledger, so a change needs no new scan.

    One thread adds and any may ask. Answers take time, and are copies.
    """

    def __init__(self) -> None:
        self.labels = Labels()
        self.count = 0
        self._lock = Lock()
        self._tally = Tally()
        self._all = OffsetSet()
        self._by_cause: defaultdict[str, OffsetSet] = defaultdict(OffsetSet)

    def add(self, letters: Sequence[DeadLetter]) -> None:
        by_partition, by_cause = defaultdict(list), defaultdict(list)
        for letter in letters:
            partition = letter.partition
            by_partition[partition].append(letter)
            by_cause[letter.cause].append((partition, letter.offset))
        for partition, members in by_partition.items():
            self.labels.add(partition, members)
        with self._lock:
            for cause, places in by_cause.items():
                offsets = OffsetSet.of(places)
                self._by_cause[cause].add(offsets)
                self._all.add(offsets)
            ungrouped = self._tally.ungrouped
            self._tally.add(letters)
            if self._tally.ungrouped > ungrouped:
                for cause in self._by_cause.keys() - {group.id for group in self._tally.groups()}:
                    del self._by_cause[cause]
            self.count += len(letters)

    @property
    def ungrouped(self) -> int:
        """How many are under no cause, because there were too many causes."""
        return self._tally.ungrouped

    def offsets(self, starts: Mapping[int, int], cause: str | None = None) -> OffsetSet:
        """All of them or one cause's, less those deleted from before `starts`."""
        with self._lock:
            found = self._all if cause is None else self._by_cause.get(cause, OffsetSet())
            return found.at_or_above(starts)

    def causes(
        self, starts: Mapping[int, int], ledger: LedgerState, state: str
    ) -> list[CauseSummary]:
        """The largest first, down to those that have nothing in `state`."""
        wanted = in_state(self.offsets(starts), ledger, state)
        summaries = []
        with self._lock:
            for group in self._tally.groups():
                name = group.id or ""
                everything = self._by_cause[name]
                offsets = everything.within(wanted)
                example = next((offsets or everything).places())
                times = group.first, group.last, self._tally.sparkline(group)
                summaries.append(
                    CauseSummary(name, group.type, group.message, offsets.count, *times, example)
                )
        return sorted(summaries, key=lambda summary: -summary.count)


def in_state(offsets: OffsetSet, ledger: LedgerState, state: str) -> OffsetSet:
    """All of `offsets` when the state is `any`, or the ledger is unreadable."""
    if state == "any" or ledger.problem:
        return offsets
    if state == "open":
        return offsets.without(ledger.replayed, ledger.discarded)
    return offsets.within(ledger.replayed if state == "replayed" else ledger.discarded)
