"""Discard dead letters, and restore them. Neither touches a record."""

from dataclasses import dataclass, replace
from threading import Event
from typing import Any

from kpctl.dlq.changes import ChangeResult, changed_since, check_changeable, selected
from kpctl.dlq.ids import format_ids
from kpctl.dlq.ledger.entries import Action, Entry
from kpctl.dlq.ledger.offsets import OffsetSet
from kpctl.dlq.ledger.state import LedgerState
from kpctl.dlq.ledger.writer import LedgerWriter
from kpctl.dlq.queue import DeadLetterQueue
from kpctl.dlq.scan import Progress
from kpctl.dlq.selection import Selection
from kpctl.errors import Refused
from kpctl.text import plural

_BYTES_REMAIN = "The bytes remain in the topic: restore brings them back, and purge deletes them."


@dataclass(frozen=True)
class MarkPlan:
    topic: str
    action: Action
    letters: OffsetSet
    position: int
    """How far the ledger had been read."""

    @property
    def count(self) -> int:
        return self.letters.count

    def lines(self) -> list[str]:
        if not self.count:
            return [f"Nothing to {self.action} in {self.topic}."]
        return [f"{self.action.capitalize()} {plural(self.count, 'dead letter')} in {self.topic}."]


@dataclass
class MarkResult(ChangeResult):
    action: Action
    matched: int = 0
    marked: int = 0
    skipped: int = 0
    """Changed by a colleague since the plan was made."""

    def lines(self) -> list[str]:
        return [
            self._naming_run(f"{self._done.capitalize()} {plural(self.marked, 'dead letter')}"),
            *([f"A colleague changed {self.skipped:,} meanwhile."] if self.skipped else []),
            *([_BYTES_REMAIN] if self.marked and self.action == Action.DISCARD else []),
        ]

    def as_json(self) -> dict[str, Any]:
        return {
            **super().as_json(),
            "matched": self.matched,
            self._done: self.marked,
            "skipped": self.skipped,
        }

    @property
    def _done(self) -> str:
        return "discarded" if self.action == Action.DISCARD else "restored"


def plan_discard(
    queue: DeadLetterQueue,
    selection: Selection,
    *,
    progress: Progress | None = None,
    stop: Event | None = None,
) -> MarkPlan:
    ledger = check_changeable(queue)
    letters = selected(queue, selection, ledger, progress, stop).without(ledger.discarded)
    return MarkPlan(queue.topic.name, Action.DISCARD, letters, ledger.position)


def plan_restore(
    queue: DeadLetterQueue,
    selection: Selection,
    *,
    progress: Progress | None = None,
    stop: Event | None = None,
) -> MarkPlan:
    """A dead letter goes back to the state it had. Raises `Refused` for one that was purged."""
    ledger = check_changeable(queue)
    if selection.spans:
        below = {n: selection.candidates(n, range(cut)) for n, cut in ledger.cuts.items()}
        _refuse_purged(ledger.discarded.within(below), ledger)
    selection = replace(selection, state=selection.state or "discarded")
    letters = selected(queue, selection, ledger, progress, stop).within(ledger.discarded)
    _refuse_purged(letters, ledger)
    return MarkPlan(queue.topic.name, Action.RESTORE, letters, ledger.position)


def run_marks(
    queue: DeadLetterQueue,
    plan: MarkPlan,
    *,
    reason: str | None = None,
    transactional: bool = True,
    stop: Event | None = None,
) -> MarkResult:
    """All or nothing, in one transaction. Raises `KpctlError`."""
    if not plan.count:
        return MarkResult(plan.action)
    with LedgerWriter(
        queue.reader,
        queue.topic,
        plan.action,
        reason=reason,
        transactional=transactional,
        stop=stop,
    ) as writer:
        letters = plan.letters.without(changed_since(queue, plan.position))
        if plan.action == Action.RESTORE:
            _refuse_purged(letters, writer.state)
        if letters:
            writer.commit(Entry(plan.action, offsets=letters))
    return MarkResult(
        plan.action, plan.count, letters.count, plan.count - letters.count, run=writer.run
    )


def _refuse_purged(letters: OffsetSet, ledger: LedgerState) -> None:
    if purged := letters.without(letters.at_or_above(ledger.cuts)):
        raise Refused(
            f"{plural(purged.count, 'dead letter')} cannot be restored after a purge, from "
            f"{format_ids(next(purged.pieces(1)))[0]}"
        )
