"""`kpctl dlq show`"""

import sys
from collections.abc import Iterable
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from kpctl.cli.common import Common, Output
from kpctl.cli.dlq.options import DialectName, LetterId, TopicName, open_queue
from kpctl.cli.output import colour_wanted, note, print_json, styled, write_bytes
from kpctl.errors import UsageError
from kpctl.garbage import skip_collection_at_exit
from kpctl.text import printable

if TYPE_CHECKING:
    from kpctl.codecs.display import Decoder
    from kpctl.dlq.letter import DeadLetter

_LONGEST_HIGHLIGHT = 100_000


class Part(StrEnum):
    VALUE = "value"
    KEY = "key"


def show(
    topic: TopicName,
    id: LetterId,
    common: Common,
    raw: Annotated[bool, typer.Option("--raw", help="Write the exact bytes alone.")] = False,
    as_hex: Annotated[bool, typer.Option("--hex", help="Dump the bytes in hex.")] = False,
    part: Annotated[Part, typer.Option(help="Whose bytes, for --raw and --hex.")] = Part.VALUE,
    dialect: DialectName = None,
) -> None:
    """Show one dead letter: origin, error, trace, headers and value.

    Example: kpctl dlq show billing-orders-deadletter 3:17
    """
    from kpctl.dlq.detail import hex_dump
    from kpctl.dlq.ids import parse_id
    from kpctl.dlq.shape import shape

    skip_collection_at_exit()
    parse_id(id)
    if raw + as_hex + (common.output is not Output.TABLE) > 1:
        raise UsageError("give only one of --raw, --hex and -o")
    with open_queue(common, topic, dialect) as queue:
        letter = queue.get(id)
        if queue.ledger.problem:
            note(queue.ledger.problem)
    data = letter.key if part is Part.KEY else letter.value
    if (raw or as_hex) and not data:
        note(f"the {part} is {'null' if data is None else 'empty'}")
    if raw:
        _write_raw(data or b"")
    elif as_hex:
        _print_lines(hex_dump(data or b""))
    elif common.output is Output.TABLE:
        _print_letter(letter, queue.decoder)
    else:
        print_json(shape(letter, queue.decoder), common.output)


def _write_raw(data: bytes) -> None:
    if sys.stdout.isatty():
        text = data.decode(errors="surrogateescape")
        if printable(text, multiline=True) != text:
            raise UsageError("these bytes could upset a terminal: redirect them, or use --hex")
    write_bytes(data)


def _print_letter(letter: "DeadLetter", decoder: "Decoder") -> None:
    from kpctl.dlq.detail import describe_value, facts, hex_dump, quoted

    for label, text in facts(letter, decoder):
        print(styled(label.ljust(10), bold=True) + printable(text))
    if letter.error_trace:
        _print_heading("Trace")
        _print_lines(map(_highlight_trace, _safe(letter.error_trace).splitlines()))
    _print_heading("Headers")
    if letter.headers_unreadable:
        print("(unreadable: a name is not UTF-8)")
    else:
        lines = [printable(f"{name}: {quoted(value)}") for name, value in letter.app_headers]
        _print_lines(lines or ["(none)"])
    decoded = decoder.value(letter.payload, letter.headers)
    _print_heading(f"Value ({printable(describe_value(letter.payload, decoded))})")
    if decoded.kind == "base64":
        _print_lines(hex_dump(letter.payload or b""))
    elif decoded.is_json and colour_wanted() and len(decoded.text) < _LONGEST_HIGHLIGHT:
        from rich.console import Console
        from rich.highlighter import JSONHighlighter

        Console().print(JSONHighlighter()(_safe(decoded.pretty)), soft_wrap=True)
    elif decoded.text:
        print(_safe(decoded.pretty))


def _highlight_trace(line: str) -> str:
    """In Python's traces and in Java's, the errors start at the margin and the frames do not."""
    from kpctl.dlq.detail import is_frame

    if is_frame(line):
        return styled(line, fg="cyan")
    return line if line[:1].isspace() else styled(line, fg="red")


def _safe(text: str) -> str:
    return printable(text, multiline=True)


def _print_heading(title: str) -> None:
    print("\n" + styled(title, bold=True))


def _print_lines(lines: Iterable[str]) -> None:
    sys.stdout.writelines(line + "\n" for line in lines)
