"""`kpctl dlq list`"""

import sys
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import repeat
from typing import TYPE_CHECKING, Annotated

import typer

from kpctl.cli.common import Common, Output
from kpctl.cli.dlq.options import DialectName, Selectors, TopicName, open_queue
from kpctl.cli.output import Column, Table, note, write_json
from kpctl.cli.progress import progress
from kpctl.errors import UsageError

if TYPE_CHECKING:
    from kpctl.codecs.display import Decoder
    from kpctl.dlq.letter import DeadLetter
    from kpctl.dlq.queue import DeadLetterQueue
    from kpctl.dlq.selection import Selection

Batches = Iterable[list["DeadLetter"]]

_COLUMNS = (
    Column("ID"),
    Column("TIME (UTC)", optional=True),
    Column("STATE"),
    Column("CAUSE"),
    Column("ORIGIN", shrinks=True, optional=True),
    Column("KEY", shrinks=True),
    Column("ERROR", shrinks=True),
    Column("VALUE", shrinks=True, optional=True),
)


def list_letters(
    topic: TopicName,
    selectors: Selectors,
    common: Common,
    follow: Annotated[
        bool, typer.Option("-f", "--follow", help="Go on with new arrivals, until Ctrl-C.")
    ] = False,
    dialect: DialectName = None,
) -> None:
    """List dead letters, by partition and then offset.

    Example: kpctl dlq list billing-orders-deadletter --error Timeout --since 1h -o jsonl
    """
    selection = selectors.selection()
    if follow and common.output is Output.JSON:
        raise UsageError("--follow never ends, so it cannot print one array: use -o jsonl")
    with open_queue(common, topic, dialect) as queue:
        batches = _batches(queue, selection, follow)
        if common.output is Output.TABLE:
            _print_table(batches, queue.decoder)
        else:
            _print_json(batches, queue.decoder, as_array=common.output is Output.JSON)
        if queue.decoder.outage:
            note(f"some records are shown undecoded: {queue.decoder.outage}")


def _batches(
    queue: "DeadLetterQueue", selection: "Selection", follow: bool
) -> Iterator[list["DeadLetter"]]:
    # Following picks up whatever an open transaction holds back, so it need not be waited for.
    ends = queue.admin.offsets(queue.topic, "stable") if follow else None
    # On a terminal, a bar would be drawn over the rows.
    with progress("Reading", shown=not sys.stdout.isatty()) as report:
        scan = queue.scan(selection, ends=ends, ordered=True, progress=report)
        yield from scan
    for line in scan.notes():
        note(line)
    if not follow and not scan.matched:
        state = "" if selection.state == "any" else f"{selection.state or 'open'} "
        note(f"no {state}dead letters{' match' if selection.narrows else ''}")
    if follow and scan.matched != selection.limit:
        rest = selection.limit and selection.limit - scan.matched
        yield from queue.follow(replace(selection, limit=rest), scan.ends)


def _print_json(batches: Batches, decoder: "Decoder", *, as_array: bool) -> None:
    from kpctl.dlq.shape import joined, to_json

    separator = b",\n" if as_array else b"\n"
    lines = (joined(map(to_json, letters, repeat(decoder)), separator) for letters in batches)
    if not as_array:
        for some in lines:
            some += separator
            write_json(some)
        return
    # The array opens only once there is an answer, so that a failure never looks like `[]`.
    write_json(b"[" + next(lines, b""))
    try:
        for some in lines:
            write_json(separator + some)
    finally:
        write_json(b"]\n")


def _print_table(batches: Batches, decoder: "Decoder") -> None:
    from kpctl.dlq.detail import preview
    from kpctl.dlq.shape import error_line
    from kpctl.dlq.times import short_time

    table = Table(_COLUMNS)
    for letters in batches:
        table.add(
            (
                *(letter.id, short_time(letter.timestamp), letter.state or "unknown"),
                *(letter.cause, letter.origin_topic),
                preview(decoder.key(letter.key, letter.headers)),
                error_line(letter.error_type, letter.error_message) or None,
                preview(decoder.value(letter.payload, letter.headers)),
            )
            for letter in letters
        )
