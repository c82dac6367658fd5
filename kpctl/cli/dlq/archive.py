"""`kpctl dlq export` and `kpctl dlq import`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from kpctl.cli.common import Common, Output
from kpctl.cli.dlq.confirm import Consent, Report, Result, stop_on_signal
from kpctl.cli.dlq.options import DialectName, Selectors, TopicName, open_queue
from kpctl.cli.output import note, print_json
from kpctl.cli.progress import progress
from kpctl.errors import Refused, StoppedPartway

if TYPE_CHECKING:
    from kpctl.dlq.archive.planning import ImportPlan
    from kpctl.dlq.queue import DeadLetterQueue


def export(
    topic: TopicName,
    selectors: Selectors,
    common: Common,
    out: Annotated[
        Path, typer.Option(metavar="FILE", help="Compressed if it ends in .gz. - is stdout.")
    ],
    force: Annotated[
        bool, typer.Option("--force", help="Replace FILE even if it holds purged records.")
    ] = False,
    dialect: DialectName = None,
) -> None:
    """Save dead letters, byte for byte, as JSON lines that only you can read.

    Example: kpctl dlq export billing-orders-deadletter --until 7d --out old.jsonl.gz
    """
    from kpctl.dlq.archive.exporting import export_letters
    from kpctl.dlq.archive.reading import STANDARD_STREAM

    selection = selectors.selection()
    with open_queue(common, topic, dialect) as queue, stop_on_signal() as stop:
        with progress("Exporting") as advance:
            done = export_letters(queue, selection, out, force=force, progress=advance, stop=stop)
        for line in [*done.notes, *done.lines()]:
            note(line)
        if common.output is not Output.TABLE and out != STANDARD_STREAM:
            print_json(done.as_json(), common.output)
        if done.problem:
            raise StoppedPartway(done.problem)


def import_letters(
    topic: TopicName,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="An export, or - for stdin.")],
    consent: Consent,
    common: Common,
) -> None:
    """Add the dead letters of an export to a topic. Running it again adds nothing twice.

    Example: kpctl dlq import billing-orders-deadletter old.jsonl.gz --yes
    """
    from kpctl.dlq.archive.importing import ImportResult
    from kpctl.dlq.archive.planning import plan_import
    from kpctl.dlq.archive.reading import STANDARD_STREAM

    with Report(common.output, consent, ImportResult(0, 0).as_json()) as report:
        consent.check_someone_can_answer()
        if file == STANDARD_STREAM and not (consent.yes or consent.dry_run):
            raise Refused("stdin holds the export, so it cannot confirm: add --yes")
        with open_queue(common, topic) as queue:
            with progress("Checking") as advance:
                plan = plan_import(queue, file, progress=advance)
            with plan:
                facts = {"matched": plan.matched, "skipped": plan.matched - plan.count}
                if report.agreed(plan.lines(), plan.count, **facts):
                    report.carry_out(partial(_run_import, queue, plan))


def _run_import(queue: "DeadLetterQueue", plan: "ImportPlan", **how: Any) -> Result:
    from kpctl.dlq.archive.importing import run_import

    with progress("Importing") as advance:
        return run_import(queue, plan, progress=advance, **how)
