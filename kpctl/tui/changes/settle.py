"""Discard, restore and purge."""

from kpctl.dlq.marks import MarkPlan, plan_discard, plan_restore, run_marks
from kpctl.dlq.purge import PurgePlan, plan_purge, run_purge
from kpctl.errors import Refused
from kpctl.tui.changes.base import Change, Values, Work
from kpctl.tui.session import Session
from kpctl.tui.targets import Target


class Discard(Change):
    name = "discard"

    def plan(self, values: Values, work: Work) -> MarkPlan:
        selection = self.target.selection
        return plan_discard(self.queue, selection, progress=work.progress, stop=work.stop)

    def run(self, plan: MarkPlan, values: Values, work: Work) -> None:
        result = run_marks(self.queue, plan, reason=values["reason"] or None, stop=work.stop)
        work.lines = result.lines()


class Restore(Discard):
    name = "restore"

    def __init__(self, session: Session, target: Target) -> None:
        if target.selection.offsets is None and session.state == "open":
            raise Refused("These are open. Press s twice to see the discarded, and restore there.")
        super().__init__(session, target)

    def plan(self, values: Values, work: Work) -> MarkPlan:
        selection = self.target.selection
        return plan_restore(self.queue, selection, progress=work.progress, stop=work.stop)


class Purge(Change):
    name = "purge"

    def __init__(self, session: Session, target: Target) -> None:
        super().__init__(session, target)
        self.must_type = session.topic

    def plan(self, values: Values, work: Work) -> PurgePlan:
        selection = self.target.selection
        return plan_purge(self.queue, selection, progress=work.progress, stop=work.stop)

    def run(self, plan: PurgePlan, values: Values, work: Work) -> None:
        result = run_purge(self.queue, plan, reason=values["reason"] or None, stop=work.stop)
        work.lines, work.problem = result.lines(), result.problem


class PurgeSettled(Purge):
    def plan(self, values: Values, work: Work) -> PurgePlan:
        return plan_purge(self.queue, None)

    def _words(self) -> list[str]:
        return ["--settled"]
