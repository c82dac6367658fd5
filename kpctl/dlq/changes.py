"""What every change to a dead-letter topic starts with."""

from threading import Event

from kpctl.dlq.ledger.entries import Action
from kpctl.dlq.ledger.offsets import OffsetSet
from kpctl.dlq.ledger.reading import read_entries
from kpctl.dlq.ledger.state import LedgerState
from kpctl.dlq.ledger.topic import check_durable
from kpctl.dlq.queue import DeadLetterQueue
from kpctl.dlq.scan import Progress, Scan
from kpctl.dlq.selection import Selection
from kpctl.errors import Refused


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
