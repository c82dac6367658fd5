"""Replay, as it is or edited, and watch what comes of it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

from kpctl.dlq.letter import DeadLetter
from kpctl.dlq.replay.diffs import preview
from kpctl.dlq.replay.editing import plan_edit
from kpctl.dlq.replay.options import ReplayOptions
from kpctl.dlq.replay.outcome import wait_for_outcome
from kpctl.dlq.replay.plan import ReplayPlan
from kpctl.dlq.replay.planning import plan_replay
from kpctl.dlq.replay.running import run_replay
from kpctl.errors import UsageError
from kpctl.tui.changes.base import REASON, Change, Field, Plan, Values, Work
from kpctl.tui.session import Session
from kpctl.tui.targets import Target

Number = TypeVar("Number", int, float)

OUTCOME_WAIT = 300.0


class Replay(Change):
    name = "replay"
    fields: Sequence[Field] = (
        Field("to", "the origin; or retry, or a topic"),
        Field("rate", "no limit; or records a second"),
        Field("canary", "none; or how many must be handled first"),
        REASON,
    )

    def __init__(self, session: Session, target: Target) -> None:
        if target.selection.state == "any":
            # Looking at every state is no request to send what someone has discarded.
            target = replace(target, selection=replace(target.selection, state=None))
        super().__init__(session, target)

    def plan(self, values: Values, work: Work) -> ReplayPlan:
        selection, options = self.target.selection, _options(values)
        return plan_replay(self.queue, selection, options, progress=work.progress, stop=work.stop)

    def revise(self, plan: ReplayPlan, values: Values) -> Plan | None:
        old, new = plan.options, replace(_options(values), transform=plan.options.transform)
        same_guards = (old.to, bool(old.canary)) == (new.to, bool(new.canary))
        return replace(plan, options=new) if same_guards else None

    def run(self, plan: ReplayPlan, values: Values, work: Work) -> None:
        work.announce("Sending")

        def sending(done: int, total: int) -> None:
            work.announce("Sending")
            work.progress(done, total)

        result = run_replay(
            self.queue, plan, progress=sending, stop=work.stop, announce=work.announce
        )
        work.lines, work.problem, work.changed = result.lines(), result.problem, True

        def waiting(done: int, total: int) -> None:
            work.lines, work.done, work.total = result.lines(), done, total

        if result.sent:
            self.session.loading.following = True  # so that what fails again is listed
        if result.sent and not result.problem:
            work.announce("Waiting for the group to handle them")
            outcome = wait_for_outcome(
                self.queue, plan, result, OUTCOME_WAIT, progress=waiting, stop=work.stop
            )
            if outcome.handled < result.sent:
                work.warning = "not every copy was handled"


class Edit(Replay):
    name = "edit"
    fields = (Replay.fields[0], REASON)

    def __init__(self, session: Session, target: Target, letter: DeadLetter, value: bytes) -> None:
        super().__init__(session, target)
        self._letter, self._value = letter, value
        self._diff: list[str] = []

    def plan(self, values: Values, work: Work) -> ReplayPlan:
        plan = plan_edit(self.queue, self._letter, self._value, _options(values))
        self._diff = [line for _, lines, _ in preview(self.queue, plan) for line in lines]
        return plan

    def diff(self) -> Sequence[str]:
        return self._diff

    def _words(self) -> list[str]:
        return [self._letter.id]


def _options(values: Values) -> ReplayOptions:
    return ReplayOptions(
        to=values["to"] or None,
        rate=_number(values, "rate", float),
        canary=_number(values, "canary", int),
        reason=values["reason"] or None,
    )


def _number(values: Values, name: str, kind: type[Number]) -> Number | None:
    try:
        return kind(values[name]) if values.get(name) else None
    except ValueError:
        raise UsageError(f"the {name} must be a {'whole ' * (kind is int)}number") from None
