"""What commands print. Text from records is data: escaped, and never read as markup."""

import os
import shutil
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

import typer

from kpctl.cli.common import Output
from kpctl.text import printable, printable_json

_GAP = "  "
_SAMPLE = 200
"""Column widths come from this many rows, so that a table of any length streams."""
_NARROWEST = 8
_PIPED_WIDTH = 400


@dataclass(frozen=True)
class Column:
    title: str
    right: bool = False
    shrinks: bool = False
    """Whether its text may be cut to fit the terminal. Ids and counts never are."""
    optional: bool = False
    """Whether it is left out when the terminal is too narrow, the last such column first."""


def note(text: str) -> None:
    """A line for the person, on stderr."""
    print(printable(text), file=sys.stderr)


def colour_wanted() -> bool:
    return sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.getenv("TERM") != "dumb"


def styled(text: str, **style: Any) -> str:
    """`text`, which must be printable already, in one of `typer.style`'s styles."""
    return typer.style(text, **style) if colour_wanted() else text


def print_json(document: Any, output: Output = Output.JSONL) -> None:
    """Indented for `-o json`, and otherwise on one line."""
    import orjson

    indent = orjson.OPT_INDENT_2 if output is Output.JSON else 0
    write_json(orjson.dumps(document, option=indent | orjson.OPT_APPEND_NEWLINE))


def print_json_rows(rows: Sequence[Mapping[str, Any]], output: Output) -> None:
    """An array for `-o json`, and a line for each row for `-o jsonl`."""
    for document in [rows] if output is Output.JSON else rows:
        print_json(document, output)


def write_json(data: bytes | bytearray) -> None:
    write_bytes(printable_json(data) if sys.stdout.isatty() else data)


def write_bytes(data: bytes | bytearray) -> None:
    sys.stdout.flush()
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()


def print_table(columns: Sequence[Column], rows: Iterable[Sequence[object]]) -> None:
    """Prints nothing, not even titles, when there are no rows. None shows as a dash."""
    Table(columns).add(rows)


class Table:
    """A table that fits the terminal and is printed as its rows arrive."""

    def __init__(self, columns: Sequence[Column]) -> None:
        self._columns = columns
        self._widths: dict[int, int] = {}
        known = sys.stdout.isatty() or "COLUMNS" in os.environ
        self._room = shutil.get_terminal_size().columns if known else _PIPED_WIDTH

    def add(self, rows: Iterable[Sequence[object]]) -> None:
        cells = ([self._cell(value) for value in row] for row in rows)
        sample = [] if self._widths else list(islice(cells, _SAMPLE))
        if sample:
            titles = [column.title for column in self._columns]
            self._lay_out([titles, *sample])
            print(styled(self._line(titles), bold=True))
        sys.stdout.writelines(self._line(row) + "\n" for row in chain(sample, cells))
        sys.stdout.flush()

    def _cell(self, value: object) -> str:
        if value is None:
            return "-"
        return f"{value:,}" if type(value) is int else printable(str(value)[: self._room + 1])

    def _lay_out(self, rows: Sequence[Sequence[str]]) -> None:
        columns = self._columns
        widths = {i: max(_width(row[i]) for row in rows) for i in range(len(columns))}

        def spare(cap: int) -> int:
            taken = (min(w, cap) if columns[i].shrinks else w for i, w in widths.items())
            return self._room - sum(taken) - len(_GAP) * (len(widths) - 1)

        for index in reversed(range(len(columns))):
            if columns[index].optional and spare(3 * _NARROWEST) < 0:
                del widths[index]
        cap = next((c for c in range(self._room, _NARROWEST, -1) if spare(c) >= 0), _NARROWEST)
        self._widths = {i: min(w, cap) if columns[i].shrinks else w for i, w in widths.items()}

    def _line(self, row: Sequence[str]) -> str:
        parts = []
        left = self._room
        last = next(reversed(self._widths))
        for index, width in self._widths.items():
            column, text = self._columns[index], row[index]
            if column.shrinks:
                # The last column takes what is left, whatever later rows have done to the others.
                text = _cut(text, max(left, _NARROWEST) if index == last else width)
            padding = " " * (width - _width(text))
            parts.append(padding + text if column.right else text + padding)
            left -= _width(parts[-1]) + len(_GAP)
        return _GAP.join(parts).rstrip()


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def _cut(text: str, width: int) -> str:
    if _width(text) <= width:
        return text
    from rich.cells import set_cell_size

    return set_cell_size(text, width - 1) + "…"
