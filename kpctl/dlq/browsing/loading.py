"""Fill an index from a topic, going on from where it was after any failure."""

from collections.abc import Callable
from dataclasses import replace
from threading import Event

from kpctl.dlq.browsing.index import Index
from kpctl.dlq.browsing.watch import Watch
from kpctl.dlq.queue import DeadLetterQueue
from kpctl.dlq.selection import Selection
from kpctl.errors import ClusterError, KpctlError

_PAUSE = 0.25
_STEP = 250
"""Dead letters indexed between two chances to give way: a few milliseconds of work."""


class Loading:
    """`run` blocks until `stop` is set. Other threads may read the attributes meanwhile."""

    def __init__(self, selection: Selection) -> None:
        self.selection = selection
        self.index = Index()
        self.stop = Event()
        self.following = False
        self.first_ends: dict[int, int] = {}
        """Where the topic ended at the start. What lies beyond has arrived since."""
        self.ends: dict[int, int] = {}
        self.fraction = 0.0
        self.complete = False
        """Whether the index holds everything selected before `ends`."""
        self.problem: str | None = None
        self.notes: list[str] = []
        self._positions: dict[int, int] | None = None

    def run(self, queue: DeadLetterQueue, watch: Watch, between: Callable[[], None]) -> None:
        """`between` is called between batches, and may sleep."""
        while not self.stop.is_set():
            full = self.index.count == self.selection.limit
            if self.complete and self.following and self.unseen(watch) and not full:
                self.ends = {n: max(end, self.ends.get(n, 0)) for n, end in watch.ends.items()}
                self.complete = False
            try:
                if not self.complete:
                    self._scan(queue, watch, between)
            except KpctlError as error:
                self.problem = str(error)
                if not isinstance(error, ClusterError):
                    return
            self.stop.wait(_PAUSE)

    def unseen(self, watch: Watch) -> int:
        """How many offsets have been written beyond `ends`. Not all of them need be records."""
        return sum(max(end - self.ends.get(number, 0), 0) for number, end in watch.ends.items())

    def _scan(self, queue: DeadLetterQueue, watch: Watch, between: Callable[[], None]) -> None:
        before, limit = self.fraction, self.selection.limit

        def advance(done: int, total: int) -> None:
            if self.fraction:  # the first batch is never kept waiting
                between()
            if done:
                self.fraction = before + (1 - before) * done / total
                self.problem = None

        scan = queue.scan(
            replace(self.selection, limit=limit and limit - self.index.count),
            ledger=watch.ledger,
            starts=self._positions,
            ends=self.ends or None,
            progress=advance,
            stop=self.stop,
        )
        self.ends = scan.ends
        self.first_ends = self.first_ends or scan.ends
        for batch in scan:
            for at in range(0, len(batch), _STEP):
                if at and self._positions:
                    between()
                self.index.add(batch[at : at + _STEP])
            self._positions = scan.positions
        self._positions, self.notes = scan.positions, scan.notes()
        self.problem, self.complete = None, scan.complete
