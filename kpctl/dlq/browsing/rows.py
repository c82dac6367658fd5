"""A set of dead letters as a numbered list."""

from bisect import bisect_right
from collections.abc import Mapping
from itertools import accumulate

from kpctl.dlq.ids import Place
from kpctl.dlq.ledger.offsets import OffsetSet


class Rows:
    """By id, except that arrivals at or past `ends` come after all the others."""

    def __init__(self, offsets: OffsetSet, ends: Mapping[int, int]) -> None:
        self.offsets = offsets
        self._ends = ends
        late = offsets.at_or_above(ends)
        runs = [*sorted(offsets.without(late).items()), *sorted(late.items())]
        self._runs = runs
        self._order = [(self._is_late(number, run.min()), number) for number, run in runs]
        self._firsts = [0, *accumulate(len(run) for _, run in runs)]

    def __len__(self) -> int:
        return self._firsts[-1]

    def at(self, row: int) -> Place:
        run = bisect_right(self._firsts, row) - 1
        partition, offsets = self._runs[run]
        return partition, offsets[row - self._firsts[run]]

    def row_of(self, partition: int, offset: int) -> int:
        """The place's row or, if it has none, the row that follows where it would be."""
        order = (self._is_late(partition, offset), partition)
        run = bisect_right(self._order, order) - 1
        if run < 0 or self._order[run] != order:
            return self._firsts[run + 1]
        offsets = self._runs[run][1]
        return self._firsts[run] + offsets.rank(offset) - (offset in offsets)

    def _is_late(self, partition: int, offset: int) -> bool:
        return offset >= self._ends.get(partition, 0)
