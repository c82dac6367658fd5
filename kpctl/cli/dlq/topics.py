"""`kpctl dlq topics`"""

from dataclasses import asdict
from typing import Annotated

import typer

from kpctl.cli.common import Common, Output
from kpctl.cli.output import Column, note, print_json_rows, print_table
from kpctl.cli.progress import progress

_COLUMNS = (
    Column("TOPIC"),
    Column("OPEN", right=True),
    Column("TOTAL", right=True),
    Column("DIALECT", optional=True),
    Column("PARTITIONS", right=True, optional=True),
)


def topics(
    common: Common,
    probe: Annotated[
        bool, typer.Option("--probe", help="Also read the last records of every other topic.")
    ] = False,
) -> None:
    """Find dead-letter topics, with their counts.

    Example: kpctl dlq topics -b localhost:9092
    """
    from kpctl.dlq.dialects import Dialects
    from kpctl.dlq.discovery import find_queues
    from kpctl.kafka.admin import Admin

    dialects = Dialects(None, common.config.table("dialects"))
    with Admin(common.cluster) as admin, progress("Counting") as report:
        queues = find_queues(admin, dialects, probe=probe, progress=report)
    if common.output is Output.TABLE:
        rows = [
            (q.topic, q.spell(q.open), q.spell(q.total), q.dialect, q.partitions) for q in queues
        ]
        print_table(_COLUMNS, rows)
    else:
        print_json_rows([asdict(queue) for queue in queues], common.output)
    for queue in queues:
        if queue.problem:
            note(queue.problem)
    if not queues:
        note("found no dead-letter topics" + ("" if probe else " by name: try --probe"))
