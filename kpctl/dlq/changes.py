"""What every change to a dead-letter topic starts with, and what it reports."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from threading import Event
from typing import Any

from kpctl.dlq.ledger.entries import Action
from kpctl.dlq.ledger.offsets import OffsetSet
from kpctl.dlq.ledger.reading import read_entries
from kpctl.dlq.ledger.state import LedgerState
from kpctl.dlq.ledger.topic import check_durable
from kpctl.dlq.queue import DeadLetterQueue
from kpctl.dlq.scan import Progress, Scan
from kpctl.dlq.selection import Selection
from kpctl.errors import Refused


@dataclass(kw_only=True)
class ChangeResult(ABC):
    run: str | None = None
    """None when nothing was written."""
    problem: str | None = None
    """Why the change stopped partway."""

    @property
    def complete(self) -> bool:
        return self.problem is None

    @abstractmethod
    def lines(self) -> list[str]: ...

    def as_json(self) -> dict[str, Any]:
        return {"run": self.run, "complete": self.complete}

    def _naming_run(self, done: str) -> str:
        return f"{done} (run {self.run})." if self.run else f"{done}."


def check_changeable(queue: DeadLetterQueue) -> LedgerState:
    """The ledger as it is now. Raises `Refused`, or `ClusterError` when it cannot be read."""
    if queue.read_only:
        raise Refused(f"this profile is read-only, so {queue.topic.name} cannot be changed")
    ledger = queue.refresh().require()
    check_durable(queue.admin, queue.topic)
    return ledger


def selected(
    queue: DeadLetterQueue,
    selection: Selection,
    ledger: LedgerState,
    progress: Progress | None,
    stop: Event | None,
) -> OffsetSet:
    """Every selected dead letter. Raises rather than give some of them."""
    scan = queue.scan(selection, ledger=ledger, progress=progress, stop=stop)
    found = OffsetSet()
    for letters in scan:
        found.add(OffsetSet.of((letter.partition, letter.offset) for letter in letters))
    require_complete(scan)
    return found


def require_complete(scan: Scan) -> None:
    if not scan.complete:
        raise Refused("stopped before the plan was complete; nothing changed")


def changed_since(queue: DeadLetterQueue, position: int) -> OffsetSet:
    """What colleagues have replayed, discarded or restored since the ledger was at `position`."""
    changed = OffsetSet()
    for _, entry in read_entries(queue.reader, queue.topic, since=position):
        if entry.action in (Action.REPLAY, Action.DISCARD, Action.RESTORE):
            changed.add(entry.offsets)
    return changed
