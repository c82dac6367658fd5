"""Keep up with a topic's ends and its ledger, and notice when the cluster stops answering."""

from threading import Event

from kpctl.dlq.ledger.reading import find_ledger
from kpctl.dlq.queue import DeadLetterQueue
from kpctl.errors import KpctlError

_INTERVAL = 1.0


class Watch:
    """Other threads may read its attributes, which are replaced and never changed in place."""

    def __init__(self, queue: DeadLetterQueue) -> None:
        self._queue = queue
        self._ledger_end: dict[int, int] | None = None
        self._hurry = Event()
        self.ledger = queue.ledger
        self.starts: dict[int, int] = {}
        self.ends: dict[int, int] = {}
        """Stop before open transactions."""
        self.problem: str | None = None

    def run(self, stop: Event) -> None:
        while not stop.is_set():
            if self._hurry.wait(_INTERVAL):
                self._hurry.clear()
            if not stop.is_set():
                self._look()

    def hurry(self) -> None:
        """Look now, or notice `stop` now."""
        self._hurry.set()

    def _look(self) -> None:
        queue, admin = self._queue, self._queue.admin
        try:
            topic = admin.describe(queue.topic.name)
            if topic != queue.topic or self.ledger.problem or self._ledger_grew():
                self.ledger = queue.refresh()
            self.starts = admin.offsets(topic, "start")
            self.ends = admin.offsets(topic, "stable")
        except KpctlError as error:
            self._ledger_end = None
            self.problem = str(error)
        else:
            self.problem = None

    def _ledger_grew(self) -> bool:
        ledger = find_ledger(self._queue.admin, self._queue.topic)
        end = self._queue.admin.offsets(ledger, "stable") if ledger else {}
        previous, self._ledger_end = self._ledger_end, end
        return end != previous
