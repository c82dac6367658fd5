"""`kpctl dlq check`"""

from typing import Annotated

import typer

from kpctl.cli.common import Common
from kpctl.cli.dlq.options import DialectName, Selectors, TopicName, open_queue
from kpctl.cli.output import note, print_json
from kpctl.cli.progress import progress
from kpctl.errors import PROBLEM_FOUND, KpctlError
from kpctl.garbage import skip_collection_at_exit
from kpctl.text import plural, printable
from kpctl.units import to_seconds


def check(
    topic: TopicName,
    selectors: Selectors,
    common: Common,
    max_open: Annotated[
        int | None,
        typer.Option(metavar="N", min=0, help="Fail above this many. With no limit given: 0."),
    ] = None,
    max_age: Annotated[
        str | None, typer.Option(metavar="DURATION", help="Fail if one is older than this.")
    ] = None,
    dialect: DialectName = None,
) -> None:
    """Exit 0 within the limits, 3 past them, and 4 if that is unknown. Always prints JSON.

    Example: kpctl dlq check billing-orders-deadletter --max-open 100 --max-age 3d
    """
    from kpctl.dlq.check import Verdict, check_queue

    skip_collection_at_exit()
    try:
        selection = selectors.selection()
        age = None if max_age is None else to_seconds(max_age)
        with open_queue(common, topic, dialect) as queue, progress("Reading") as report:
            verdict = check_queue(queue, selection, max_open=max_open, max_age=age, progress=report)
    except KpctlError as error:
        print_json(Verdict(printable(topic), error=printable(str(error))).as_json(), common.output)
        raise
    print_json(verdict.as_json(), common.output)
    for line in verdict.notes:
        note(line)
    if verdict.problems:
        note(f"check failed: {'; '.join(verdict.problems)}")
        raise typer.Exit(PROBLEM_FOUND)
    note(f"check passed: {plural(verdict.matched or 0, 'dead letter')}")
