"""Scrolling text that draws only the lines in view."""

from collections.abc import Iterable, Iterator, Sequence

from rich.cells import cell_len, chop_cells
from rich.segment import Segment

from kpctl.text import printable
from kpctl.tui.widgets.lines import Scrolling
from kpctl.tui.widgets.tones import Line, Toned

_INDENT = "  "
_LONGEST_WORD = 20
"""A longer one is broken at the edge."""


class Viewer(Scrolling[tuple[Line, bool]]):
    rows: Sequence[Line] = ()

    @property
    def room(self) -> int:
        """The width to `wrap` to."""
        return max(self.size.width - len(_INDENT) - 1, 10)

    def show(self, rows: Sequence[Line], *, from_top: bool = True) -> None:
        self.rows, self.count = rows, len(rows)
        self.scroll_rows(-self.top if from_top else 0)

    def scroll_rows(self, rows: int) -> None:
        self.top = max(min(self.top + rows, self.count - self.page), 0)
        self.redraw()

    def in_view(self) -> list[tuple[Line, bool]]:
        """Each row, and whether the scroll bar passes it."""
        page, bar = self.page, range(0)
        if self.count > page:
            length = max(page * page // self.count, 1)
            start = (page - length) * self.top // (self.count - page)
            bar = range(start, start + length)
        return [(row, y in bar) for y, row in enumerate(self.rows[self.top : self.top + page])]

    def draw(self, item: tuple[Line, bool], width: int) -> list[Segment]:
        row, has_bar = item
        plain = self.tone("plain")
        line = [Segment(_INDENT, plain), *(Segment(text, self.tone(tone)) for text, tone in row)]
        if has_bar:
            line = Segment.adjust_line_length(line, width - 1, plain)
            line.append(Segment("▐", self.tone("muted")))
        return line


def wrap(lines: Iterable[Line], width: int) -> list[Line]:
    """Rows of at most `width` cells, safe to show. Takes time in proportion to the text."""
    return [row for line in lines for row in _wrap_line(line, width)]


def _wrap_line(line: Line, width: int) -> Iterator[Line]:
    row: list[Toned] = []
    room = width
    for raw, tone in line:
        text, at = printable(raw), 0
        # The slice leaves room for characters that take no cell, and keeps a long line linear.
        while cell_len(rest := text[at : at + 4 * width]) > room or at + len(rest) < len(text):
            head = chop_cells(rest, room)[0] if room > 1 else ""
            if (space := head.rfind(" ")) >= max(len(head) - _LONGEST_WORD, 0):
                head = head[: space + 1]
            yield [*row, (head, tone)]
            row, room, at = [], width, at + len(head)
        row.append((rest, tone))
        room -= cell_len(rest)
    yield row
