"""Scrolling text that draws only the lines in view."""

from collections.abc import Iterable, Iterator, Sequence
from typing import ClassVar

from rich.cells import cell_len, chop_cells
from rich.segment import Segment
from textual.binding import Binding, BindingType
from textual.geometry import Size
from textual.scroll_view import ScrollView
from textual.strip import Strip

from kpctl.text import printable
from kpctl.tui.widgets.tones import Line, Toned, Toning

_LONGEST_WORD = 20
"""A longer one is broken at the edge."""


class Viewer(ScrollView, Toning, can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down,j", "move(1)"),
        Binding("up,k", "move(-1)"),
        Binding("pagedown,ctrl+d", "page(1)"),
        Binding("pageup,ctrl+u", "page(-1)"),
        Binding("home,g", "jump(0)"),
        Binding("end,G", "jump(1)"),
    ]
    rows: Sequence[Line] = ()

    @property
    def room(self) -> int:
        """The width to `wrap` to."""
        return max(self.scrollable_content_region.width, 10)

    def show(self, rows: Sequence[Line]) -> None:
        self.rows = rows
        self.virtual_size = Size(0, len(rows))
        self.scroll_to(y=0, animate=False)
        self.refresh()

    def action_move(self, rows: int) -> None:
        self.scroll_to(y=self.scroll_offset.y + rows, animate=False)

    def action_page(self, pages: int) -> None:
        self.action_move(pages * self.size.height)

    def action_jump(self, fraction: int) -> None:
        self.scroll_to(y=fraction * self.max_scroll_y, animate=False)

    def render_line(self, y: int) -> Strip:
        index = self.scroll_offset.y + y
        row = self.rows[index] if index < len(self.rows) else ()
        strip = Strip([Segment(text, self.tone(tone)) for text, tone in row])
        return strip.adjust_cell_length(self.size.width, self.tone("plain"))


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
