"""`kpctl dlq history`."""

from typing import Annotated

import typer

from kpctl.cli.common import Common, Output
from kpctl.cli.dlq.options import DialectName, TopicName, open_queue
from kpctl.cli.output import Column, note, print_json_rows, print_table

_COLUMNS = (
    Column("TIME (UTC)"),
    Column("ACTION"),
    Column("WHAT", shrinks=True),
    Column("WHO", shrinks=True),
    Column("RUN"),
    Column("REASON", shrinks=True),
)


def history(
    topic: TopicName,
    common: Common,
    letter_id: Annotated[
        str | None, typer.Argument(metavar="[ID]", help="One dead letter, like 3:17.")
    ] = None,
    dialect: DialectName = None,
) -> None:
    """Show who did what, when and why, and which replays are unfinished.

    For one dead letter, show its whole chain of replays and repeat failures.

    Example: kpctl dlq history billing-orders-deadletter 3:17
    """
    from kpctl.dlq.history import letter_history, topic_history
    from kpctl.dlq.times import short_time

    with open_queue(common, topic, dialect) as queue:
        events = topic_history(queue) if letter_id is None else letter_history(queue, letter_id)
    if common.output is not Output.TABLE:
        print_json_rows([event.as_json() for event in events], common.output)
    elif events:
        rows = [(short_time(e.at), e.action, e.describe(), e.who, e.run, e.reason) for e in events]
        print_table(_COLUMNS, rows)
    else:
        note(f"Nothing has been done to {topic}.")
