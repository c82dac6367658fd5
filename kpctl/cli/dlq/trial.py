"""`kpctl dlq try`"""

import sys
from contextlib import redirect_stdout
from typing import TYPE_CHECKING

from kpctl.cli.common import Common, Output
from kpctl.cli.consume_options import HandlerOptions, given
from kpctl.cli.dlq.options import DialectName, Selectors, TopicName, open_queue
from kpctl.cli.output import Column, print_json, print_table
from kpctl.cli.progress import progress

if TYPE_CHECKING:
    from kpctl.trial import Trial

_COLUMNS = (
    Column("CAUSE"),
    Column("PASS", right=True),
    Column("OMIT", right=True),
    Column("FAIL", right=True),
    Column("WAS", shrinks=True),
    Column("NOW", shrinks=True),
)


def try_handler(
    topic: TopicName,
    selectors: Selectors,
    calling: HandlerOptions,
    common: Common,
    dialect: DialectName = None,
) -> None:
    """Run a handler over dead letters here, and report by cause what would now pass.

    kpctl writes nothing to Kafka, but the handler really runs: its side effects are real.

    Example: kpctl dlq try billing-orders-deadletter --cause a1f3 --handler billing:handle
    """
    from kpctl import trial
    from kpctl.pipeline.options import Options
    from kpctl.pipeline.settings import Settings
    from kpctl.telemetry.logs import configure_logging

    selection = selectors.selection()
    calling.require_one()
    configure_logging()
    settings = Settings(common.config, given(calling))
    with redirect_stdout(sys.stderr):  # what the handler prints is not the answer
        route = settings.route([topic])
        options = Options(hooks=settings.hooks(), registry=common.config.registry)
        with open_queue(common, topic, dialect) as queue, progress("Trying") as report:
            result = trial.try_handler(queue, selection, route, options, report)
    if common.output is not Output.TABLE:
        print_json(result.as_json(), common.output)
    elif result.causes or not result.shortfall:
        _print_trial(result)
    if result.shortfall:
        raise result.shortfall


def _print_trial(result: "Trial") -> None:
    from kpctl.dlq.shape import error_line

    rows = [
        (
            *(row.id, row.passed, row.omitted, row.failed),
            error_line(row.type, row.message) or None,
            row.example and error_line(row.example["type"], row.example["message"]),
        )
        for row in result.rows()
    ]
    print_table(_COLUMNS, rows)
    total = result.totals
    skipped = f" {total['skipped']:,} lack their key or value." if total["skipped"] else ""
    print(
        f"{total['passed']:,} would pass, {total['omitted']:,} would be omitted, "
        f"{total['failed']:,} would fail again.{skipped}"
    )
