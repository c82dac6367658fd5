"""`kpctl dlq stats`"""

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from kpctl.cli.common import Common, Output
from kpctl.cli.dlq.options import DialectName, Selectors, TopicName, open_queue
from kpctl.cli.output import Column, note, print_json, print_table
from kpctl.cli.progress import progress

if TYPE_CHECKING:
    from kpctl.dlq.summary import Summary


class By(StrEnum):
    CAUSE = "cause"
    ORIGIN = "origin"
    GROUP = "group"
    KEY = "key"


def stats(
    topic: TopicName,
    selectors: Selectors,
    common: Common,
    by: Annotated[By, typer.Option(help="What to group by.")] = By.CAUSE,
    top: Annotated[int, typer.Option(metavar="N", min=1, help="Rows of the table.")] = 30,
    dialect: DialectName = None,
) -> None:
    """Count dead letters by cause, with when they arrived.

    Example: kpctl dlq stats billing-orders-deadletter --since 1h
    """
    from kpctl.dlq.summary import summarise

    selection = selectors.selection()
    with open_queue(common, topic, dialect) as queue, progress("Reading") as report:
        summary = summarise(queue, selection, by, report)
    if summary.shortfall and not summary.tally.count:
        raise summary.shortfall
    if common.output is Output.TABLE:
        _print_summary(topic, summary, top)
    else:
        print_json(summary.as_json(), common.output)
    for line in summary.notes:
        note(line)
    if summary.shortfall:
        raise summary.shortfall


def _print_summary(topic: str, summary: "Summary", top: int) -> None:
    from kpctl.dlq.shape import error_line
    from kpctl.dlq.times import format_age

    def age(millis: int | None) -> str:
        return format_age(millis).removesuffix(" ago")

    tally, groups = summary.tally, summary.tally.groups()
    if summary.states:
        counts = ", ".join(f"{count:,} {state}" for state, count in summary.states.items())
    else:
        counts = f"{tally.count:,} in an unknown state"
    print(f"{topic}: {'incomplete, at least ' if summary.shortfall else ''}{counts}")
    columns = (
        Column(summary.by.upper(), shrinks=summary.by != By.CAUSE),
        Column("COUNT", right=True),
        Column("OLDEST", right=True),
        Column("NEWEST", right=True),
        Column("ARRIVALS"),
        Column("ERROR" if summary.by == By.CAUSE else "FIRST ERROR", shrinks=True),
    )
    rows = [
        (
            *(group.id, group.count, age(group.first), age(group.last)),
            *(tally.sparkline(group), error_line(group.type, group.message) or None),
        )
        for group in groups[:top]
    ]
    print_table(columns, rows)
    if rest := groups[top:]:
        hidden = sum(group.count for group in rest)
        print(f"and {hidden:,} in {len(rest):,} more rows: see --top or -o json")
