"""What may be committed for one partition."""

from collections import deque
from collections.abc import Iterable, Sequence
from itertools import pairwise

Span = tuple[int, int]
"""Offsets from the first up to, not including, the second."""


class OffsetTracker:
    """`start` is the committed offset, and `finished` what an earlier owner finished beyond it."""

    def __init__(self, start: int | None = None, finished: Iterable[Span] = ()) -> None:
        self.next_offset = start
        """One past everything delivered. None until something is known."""
        self.held_bytes = 0
        self._sizes: dict[int, int] = {}  # of unfinished records; insertion keeps them ascending
        self._inherited = deque(finished)

    def __len__(self) -> int:
        return len(self._sizes)

    def __contains__(self, offset: int) -> bool:
        return offset in self._sizes

    def deliver(self, offsets: Sequence[int], sizes: Sequence[int]) -> list[int]:
        """Takes ascending offsets. Returns those that are finished already, and are not to run."""
        self._sizes.update(zip(offsets, sizes, strict=True))
        self.held_bytes += sum(sizes)
        repeats = [o for o in offsets if self._was_finished(o)] if self._inherited else []
        self.finish(repeats)
        self.next_offset = offsets[-1] + 1
        return repeats

    def reach(self, offset: int) -> None:
        """Nothing undelivered lies below `offset`, only transaction markers and gaps."""
        if self.next_offset is None or offset > self.next_offset:
            self.next_offset = offset

    def finish(self, offsets: Iterable[int]) -> None:
        self.held_bytes -= sum(map(self._sizes.pop, offsets))

    @property
    def position(self) -> int | None:
        """The offset to commit: the lowest unfinished one."""
        return next(iter(self._sizes), self.next_offset)

    def finished_beyond(self) -> list[Span]:
        """The finished offsets above `position`, ascending. A gap counts as finished."""
        if self.next_offset is None:
            return []
        edges = [*self._sizes, self.next_offset]
        spans = [(low + 1, high) for low, high in pairwise(edges) if low + 1 < high]
        for low, high in self._inherited:
            if high > self.next_offset:
                spans.append((max(low, self.next_offset), high))
        return spans

    def _was_finished(self, offset: int) -> bool:
        spans = self._inherited
        while spans and spans[0][1] <= offset:
            spans.popleft()
        return bool(spans) and spans[0][0] <= offset
