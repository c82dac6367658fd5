"""`kpctl produce`."""

import os
import sys
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, BinaryIO

import typer

from kpctl.cli.common import Common, Output
from kpctl.cli.completion import complete_topic
from kpctl.cli.output import note, print_json
from kpctl.errors import StoppedPartway, UsageError
from kpctl.headers import Header
from kpctl.text import plural

if TYPE_CHECKING:
    from kpctl.codecs.schemas.schema import Schema

_READ_BYTES = 262_144
"""Each read hands the GIL to the thread that serves delivery reports, so reads should be few."""


def produce(
    common: Common,
    topic: Annotated[
        str,
        typer.Option(
            "-t", "--topic", metavar="TOPIC", help="It must exist.", autocompletion=complete_topic
        ),
    ],
    file: Annotated[
        Path | None, typer.Argument(metavar="[FILE]", help="One record a line. Default: stdin.")
    ] = None,
    key: Annotated[
        str | None, typer.Option("-k", "--key", metavar="TEXT", help="The key of every record.")
    ] = None,
    key_separator: Annotated[
        str | None,
        typer.Option(
            "-K",
            "--key-separator",
            metavar="TEXT",
            help="Each line is key, TEXT, value. \\t is a tab.",
        ),
    ] = None,
    key_field: Annotated[
        str | None,
        typer.Option(metavar="FIELD", help="Take the key from the JSON value, as in customer.id."),
    ] = None,
    empty_as_null: Annotated[
        bool,
        typer.Option(
            "--empty-as-null", help="An empty key is none, and an empty value a tombstone."
        ),
    ] = False,
    headers: Annotated[
        list[str] | None,
        typer.Option(
            "-H", "--header", metavar="NAME=VALUE", help="A header for every record. Repeatable."
        ),
    ] = None,
    partition: Annotated[
        int | None,
        typer.Option(
            "-p",
            "--partition",
            min=0,
            max=2**31 - 1,
            metavar="N",
            help="Default: by key, as Java does.",
        ),
    ] = None,
    schema: Annotated[
        str | None,
        typer.Option(
            metavar="FILE|latest",
            help="Encode JSON lines with an .avsc, .proto or .json schema, or the topic's latest.",
        ),
    ] = None,
    message: Annotated[
        str | None, typer.Option(metavar="NAME", help="Which message of a Protobuf schema.")
    ] = None,
) -> None:
    """Send lines as records. Exits non-zero unless every one was acknowledged.

    Example: kpctl produce -t orders --key-field id orders.jsonl
    """
    from kpctl.codecs.schemas.registry import Registry
    from kpctl.lines import LineFormat, Tally, send_lines

    form = LineFormat(
        key=None if key is None else os.fsencode(key),
        key_separator=None
        if key_separator is None
        else os.fsencode(key_separator.replace("\\t", "\t")),
        key_field=key_field,
        empty_as_null=empty_as_null,
        headers=[_header(text) for text in headers or ()],
        partition=partition,
        schema=_schema(schema, message),
    )
    common.config.require_writable("produce")
    tally = Tally(topic)
    finished = False
    with _open(file) as source, closing(Registry(common.config.registry)) as registry:
        try:
            if source.isatty():
                note("type one record a line, then Ctrl-D")
            send_lines(common.cluster, registry, source, form, tally)
            finished = not tally.problem
        finally:
            if common.output is not Output.TABLE:
                summary = {
                    "topic": topic,
                    "complete": finished,
                    "sent": tally.sent,
                    "failed": tally.failed,
                }
                print_json(summary, common.output)
            elif finished or tally.sent:
                print(f"sent {plural(tally.sent, 'record')} to {topic}")
    if tally.problem and tally.sent:
        raise StoppedPartway(
            f"{tally.problem}; {plural(tally.failed, 'record')} failed, "
            f"and nothing after line {tally.last_line} was sent"
        )
    if tally.problem:
        raise tally.problem


def _open(file: Path | None) -> BinaryIO:
    if file is None or str(file) == "-":
        if sys.stdin is None:
            raise UsageError("stdin is closed: name a file to send")
        return open(sys.stdin.fileno(), "rb", _READ_BYTES, closefd=False)
    try:
        return file.open("rb", _READ_BYTES)
    except OSError as error:
        raise UsageError(f"cannot read {file}: {error.strerror}") from None


def _header(text: str) -> Header:
    name, equals, value = text.partition("=")
    if not (name and equals and name.isprintable()):
        raise UsageError(f"--header {text!r} must be written NAME=VALUE")
    return name, os.fsencode(value)


def _schema(given: str | None, message: str | None) -> "Schema | None":
    from kpctl.codecs.schemas.schema import Schema

    if given is None:
        if message is not None:
            raise UsageError("--message needs --schema")
        return None
    return Schema(message=message) if given == "latest" else Schema.load(given, message=message)
