"""Read an export, within limits that a damaged or hostile file cannot push past."""

import gzip
import io
import os
import sys
import zlib
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import BinaryIO

from kpctl.dlq.archive.lines import LONGEST_LINE, Archived, Malformed, decode_line
from kpctl.dlq.scan import Progress
from kpctl.errors import UsageError

STANDARD_STREAM = Path("-")
MOST_EXPANSION = 250
"""Exports are compressed at gzip's fastest level, which cannot reach this ratio."""
_ANY_EXPANSION_BELOW = 8_000_000
_ANY_BLANKS_BELOW = 100_000


def is_gzip(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def read_export(path: Path, progress: Progress | None = None) -> Iterator[Archived]:
    """Raises `UsageError`, naming the line. Progress is in bytes."""
    try:
        with sys.stdin.buffer if path == STANDARD_STREAM else path.open("rb") as stored:
            yield from _records(stored, path, progress if path.is_file() else None)
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise UsageError(f"cannot read {path}: {reason}") from None


def _records(stored: BinaryIO, path: Path, progress: Progress | None) -> Iterator[Archived]:
    packed = is_gzip(path)
    # Bytes that are not UTF-8 are left for the JSON parser, so that the error has a line number.
    text = io.TextIOWrapper(
        gzip.GzipFile(fileobj=stored) if packed else stored, "utf-8-sig", "surrogateescape"
    )
    size = blank = 0
    for number in count(1):
        if not (line := text.readline(LONGEST_LINE + 1)):
            return
        size += len(line)
        if progress and number % 1000 == 0:
            progress(stored.tell(), os.fstat(stored.fileno()).st_size)
        try:
            if len(line) > LONGEST_LINE:
                raise Malformed(f"is longer than the limit of {LONGEST_LINE // 10**6} MB")
            if packed and size > _ANY_EXPANSION_BELOW and size > stored.tell() * MOST_EXPANSION:
                raise Malformed(
                    f"unpacks to over {MOST_EXPANSION} times the file's size: "
                    "if you trust the file, gunzip it first"
                )
            if not line.isspace():
                yield decode_line(line)
            elif (blank := blank + len(line)) > max(_ANY_BLANKS_BELOW, size // 2):
                raise Malformed("is one blank line too many: the file holds little else")
        except Malformed as error:
            hint = "; a gzip file's name must end in .gz" if line[:2] == "\x1f\udc8b" else ""
            raise UsageError(f"line {number} of {path} {error}{hint}") from None
