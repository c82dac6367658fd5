"""`kpctl dlq replay`."""

import sys
from collections.abc import Iterable
from dataclasses import asdict
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from kpctl.cli.common import Common, Output
from kpctl.cli.dlq.confirm import Consent, Report, planned, stop_on_signal
from kpctl.cli.dlq.options import DialectName, Selectors, TopicName, open_queue
from kpctl.cli.dlq.replay_options import Delivery, Limits, Transforming
from kpctl.cli.output import note, styled
from kpctl.cli.progress import progress
from kpctl.errors import UsageError
from kpctl.text import printable

if TYPE_CHECKING:
    from kpctl.dlq.queue import DeadLetterQueue
    from kpctl.dlq.replay.plan import ReplayPlan

_DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


def replay(
    topic: TopicName,
    selectors: Selectors,
    delivery: Delivery,
    limits: Limits,
    transforming: Transforming,
    consent: Consent,
    common: Common,
    cancel: Annotated[
        str | None,
        typer.Option("--cancel", metavar="RUN", help="Give up an unfinished run: see history."),
    ] = None,
    dialect: DialectName = None,
) -> None:
    """Send dead letters back, once each. If it is interrupted, run it again, from any machine.

    Example: kpctl dlq replay billing-orders-deadletter --cause a1f3 --canary 200 --rate 500
    """
    from kpctl.dlq.replay.planning import plan_replay
    from kpctl.dlq.replay.result import ReplayResult

    with Report(common.output, consent, ReplayResult().as_json()) as report:
        if cancel is not None:
            if selectors != Selectors():
                raise UsageError("--cancel takes no selectors")
            consent.check_someone_can_answer()
            with open_queue(common, topic, dialect) as queue:
                _cancel(queue, cancel, consent, report)
            return
        selection = selectors.selection(required=True)
        options = delivery.options(consent, **asdict(limits), transform=transforming.load())
        consent.check_someone_can_answer()
        with open_queue(common, topic, dialect) as queue:
            plan = planned(partial(plan_replay, queue, selection, options))
            if transforming.diff:
                show_diffs(queue, plan, common.output)
            confirm_and_replay(queue, plan, report)


def confirm_and_replay(queue: "DeadLetterQueue", plan: "ReplayPlan", report: Report) -> None:
    from kpctl.dlq.replay.running import run_replay

    counts = {"matched": plan.matched, "failed": plan.failed.total, "skipped": plan.skipped.total}
    if not report.agreed(plan.lines(), plan.count, **counts, plan=plan.as_json()):
        return
    with stop_on_signal() as stop:
        with progress("Replaying") as advance:
            result = run_replay(queue, plan, progress=advance, stop=stop, announce=note)
        report.conclude(result.lines(), result.as_json())
        if result.shortfall:
            raise result.shortfall


def show_diffs(queue: "DeadLetterQueue", plan: "ReplayPlan", output: Output) -> None:
    from kpctl.dlq.replay.diffs import preview

    for letter_id, diff, obstacle in preview(queue, plan):
        verdict = f"stays open: {obstacle}" if obstacle else "" if diff else "unchanged"
        _print_diff([f"{letter_id} {verdict}".rstrip(), *diff], output)


def _print_diff(lines: Iterable[str], output: Output) -> None:
    for line in map(printable, lines):
        if output is Output.TABLE:
            print(styled(line, fg=_DIFF_COLOURS.get(line[:1])))
        else:
            print(line, file=sys.stderr)


def _cancel(queue: "DeadLetterQueue", name: str, consent: Consent, report: Report) -> None:
    from kpctl.dlq.replay.cancelling import cancel_run, find_unfinished

    run = find_unfinished(queue, name)
    left = run.remaining.count
    plan = f"Cancel run {name} by {run.start.who}. The {left:,} it has not sent stay as they are."
    if report.agreed([plan], 1, matched=left, run=name):
        cancel_run(queue, run, reason=consent.reason, transactional=not consent.no_transaction)
        report.conclude([f"Cancelled run {name}."], {"complete": True})
