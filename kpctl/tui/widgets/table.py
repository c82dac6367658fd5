"""A table that asks only for the rows in view, so that its cost is the same for any length."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar

from rich.cells import cell_len, set_cell_size
from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.geometry import Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from kpctl.text import printable
from kpctl.tui.widgets.tones import TONES, Toned, tone_style

_GUTTER = 2
_GAP = 2
NARROW, WIDE = range(100), range(100, 10_000)


@dataclass(frozen=True)
class Column:
    title: str
    width: int
    """In cells. A column with a `share` has at least this many."""
    share: int = 0
    """Its part of the width that is left over."""
    right: bool = False
    shown_at: range = range(10_000)
    """The widths of the table at which it is shown."""


@dataclass(frozen=True)
class Row:
    cells: Sequence[Toned]
    marked: bool = False


class Table(ScrollView, can_focus=True):
    COMPONENT_CLASSES: ClassVar[set[str]] = {*TONES, "cursor"}
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down,j", "move(1)"),
        Binding("up,k", "move(-1)"),
        Binding("pagedown,ctrl+d", "page(1)"),
        Binding("pageup,ctrl+u", "page(-1)"),
        Binding("home,g", "first"),
        Binding("end,G", "last"),
        Binding("enter", "choose"),
    ]

    class Moved(Message):
        """The user moved the cursor."""

    class Chosen(Message):
        """The user opened the row under the cursor."""

    def __init__(self, columns: Sequence[Column], row_at: Callable[[int], Row]) -> None:
        super().__init__()
        self._columns = columns
        self._row_at = row_at
        self.count = 0
        self.cursor = 0
        self._placeholder = ""
        self._labels = "", ""

    def show(self, count: int, cursor: int | None = None, *, placeholder: str = "") -> None:
        """Redraw. `cursor` is where the current row now is: it keeps its line on the screen."""
        cursor = max(min(self.cursor if cursor is None else cursor, count - 1), 0)
        shift = cursor - self.cursor
        self.count, self.cursor, self._placeholder = count, cursor, placeholder
        self.virtual_size = Size(0, count + 1)
        if shift:
            self._scroll_to_row(self.scroll_offset.y + shift)
        self.refresh()

    def label(self, title: str, subtitle: str = "") -> None:
        """Literal text for the top and the bottom of the border."""
        if (title, subtitle) != self._labels:
            self._labels = title, subtitle
            self.border_title, self.border_subtitle = (Content(printable(t)) for t in self._labels)

    def move_to(self, row: int) -> None:
        previous, self.cursor = self.cursor, max(min(row, self.count - 1), 0)
        self._reveal_cursor()
        self.refresh_line(previous + 1)
        self.refresh_line(self.cursor + 1)
        self.post_message(self.Moved())

    def reveal_end(self) -> None:
        """Scroll down as far as the cursor stays in view."""
        self._scroll_to_row(min(self.count - self._page, self.cursor))

    def action_move(self, rows: int) -> None:
        self.move_to(self.cursor + rows)

    def action_page(self, pages: int) -> None:
        self.move_to(self.cursor + pages * self._page)

    def action_first(self) -> None:
        self.move_to(0)

    def action_last(self) -> None:
        self.move_to(self.count - 1)

    def action_choose(self) -> None:
        if self.count:
            self.post_message(self.Chosen())

    def on_click(self, event: events.Click) -> None:
        at = event.get_content_offset(self)
        if at and 0 < at.y <= self.count - self.scroll_offset.y:
            self.move_to(self.scroll_offset.y + at.y - 1)
            if event.chain > 1:
                self.action_choose()

    def on_resize(self) -> None:
        self._reveal_cursor()

    def render_line(self, y: int) -> Strip:
        index = self.scroll_offset.y + y - 1
        if y == 0:
            return self._draw("", [(column.title, "heading") for column in self._columns])
        if index < self.count:
            row = self._row_at(index)
            here = index == self.cursor
            # Signs as well as colours, for a terminal that has none.
            gutter = ("▌" if here else " ") + ("*" if row.marked else " ")
            cursor = self._cursor_style if here else None
            return self._draw(gutter, row.cells, cursor)
        text = self._placeholder if y == 2 and not self.count else ""
        centred = fit(text.center(self.size.width), self.size.width)
        return Strip([Segment(centred, tone_style(self, "muted"))])

    @property
    def _cursor_style(self) -> Style:
        """Leaves each cell its own colour."""
        style = self.get_component_rich_style("cursor")
        return Style(bgcolor=style.bgcolor, bold=style.bold)

    @property
    def _page(self) -> int:
        return max(self.size.height - 1, 1)

    def _reveal_cursor(self) -> None:
        top = self.scroll_offset.y
        self._scroll_to_row(min(max(top, self.cursor - self._page + 1), self.cursor))

    def _scroll_to_row(self, row: int) -> None:
        self.scroll_to(y=row, animate=False, force=True)

    def _draw(self, gutter: str, cells: Sequence[Toned], over: Style | None = None) -> Strip:
        total = self.scrollable_content_region.width
        shown = [
            (c, cell) for c, cell in zip(self._columns, cells, strict=True) if total in c.shown_at
        ]
        spare = max(total - _GUTTER - sum(column.width + _GAP for column, _ in shown), 0)
        shares = sum(column.share for column, _ in shown) or 1
        segments = [Segment(gutter.ljust(_GUTTER), tone_style(self, "accent") + over)]
        for column, (text, tone) in shown:
            width = column.width + spare * column.share // shares
            cell = fit(text.rjust(width) if column.right else text, width)
            segments.append(Segment(cell + " " * _GAP, tone_style(self, tone) + over))
        return Strip(segments).adjust_cell_length(total, self.rich_style + over)


def fit(text: str, width: int) -> str:
    """`text`, made safe to show, in exactly `width` cells."""
    text = printable(text[: 4 * width + 1])
    if cell_len(text) > width:
        return set_cell_size(text, width - 1) + "…"
    return set_cell_size(text, width)
