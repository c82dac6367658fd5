"""Give up an unfinished replay, so that the same command starts afresh."""

from kpctl.dlq.changes import check_changeable
from kpctl.dlq.ledger.entries import Action, Entry
from kpctl.dlq.ledger.state import Run
from kpctl.dlq.ledger.writer import LedgerWriter
from kpctl.dlq.queue import DeadLetterQueue
from kpctl.errors import UsageError


def find_unfinished(queue: DeadLetterQueue, run: str) -> Run:
    unfinished = check_changeable(queue).unfinished
    if run not in unfinished:
        known = f"unfinished: {', '.join(unfinished)}" if unfinished else "none is unfinished"
        raise UsageError(f"{queue.topic.name} has no unfinished run {run} ({known})")
    return unfinished[run]


def cancel_run(
    queue: DeadLetterQueue, run: Run, *, reason: str | None = None, transactional: bool = True
) -> None:
    """What it sent stays replayed and the rest stays open. Raises `Refused` while it is alive."""
    with LedgerWriter(
        queue.reader, queue.topic, "cancel", reason=reason, transactional=transactional
    ) as writer:
        writer.commit(Entry(Action.CANCEL, run=run.start.run))
