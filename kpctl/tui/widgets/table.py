"""A table that asks only for the rows in view, so that its cost is the same for any length."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import ClassVar

from rich.cells import cell_len, set_cell_size
from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Region
from textual.message import Message
from textual.strip import Strip

from kpctl.text import printable
from kpctl.tui.widgets.tones import Toned, Toning

_GUTTER = 2
_GAP = 2
_WHEEL = 3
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


class Table(Toning, can_focus=True):
    """It scrolls by itself: a `ScrollView` lays out the screen again whenever rows are added."""

    ALLOW_SELECT = False
    COMPONENT_CLASSES: ClassVar[set[str]] = {"cursor"}
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down,j", "move(1)"),
        Binding("up,k", "move(-1)"),
        Binding("pagedown,ctrl+d", "page(1)"),
        Binding("pageup,ctrl+u", "page(-1)"),
        Binding("home,g", "first"),
        Binding("end,G", "last"),
        Binding("enter", "choose"),
    ]

    class Chosen(Message):
        """The user opened the row under the cursor."""

    def __init__(
        self, columns: Sequence[Column], row_at: Callable[[int], Row], moved: Callable[[], None]
    ) -> None:
        """`moved` is called, not posted, so that what it changes is drawn with the cursor."""
        super().__init__()
        self._columns = tuple(columns)
        self._row_at, self._moved = row_at, moved
        self.count = 0
        self.cursor = 0
        self._placeholder = ""
        self.top = 0
        self._drawn: dict[int, Row] = {}

    def show(self, count: int, cursor: int | None = None, *, placeholder: str = "") -> None:
        """Redraw. `cursor` is where the current row now is: it keeps its line on the screen."""
        cursor = max(min(self.cursor if cursor is None else cursor, count - 1), 0)
        top = self.top + cursor - self.cursor
        was_filled, line = bool(self.count), self.cursor - self.top
        self.count, self.cursor, self._placeholder = count, cursor, placeholder
        self.top = self._nearest_top(top)
        # During a scan this is called all the time, and what is in view seldom changes.
        in_view = range(self.top, min(self.top + self._page, count))
        rows = {index - self.top: self._row_at(index) for index in in_view}
        if not (was_filled and rows == self._drawn and line == cursor - self.top):
            self.refresh()

    def move_to(self, row: int) -> None:
        previous, self.cursor = self.cursor, max(min(row, self.count - 1), 0)
        self._set_top(self.top)
        lines = {at - self.top + 1 for at in (previous, self.cursor)}
        self.refresh(*(Region(0, y, self.size.width, 1) for y in lines if 0 < y <= self._page))
        self._moved()

    def reveal_end(self) -> None:
        """Scroll down as far as the cursor stays in view."""
        self._set_top(self.count)

    def action_move(self, rows: int) -> None:
        self.move_to(self.cursor + rows)

    def action_page(self, pages: int) -> None:
        self._scroll_with_cursor(pages * self._page)

    def action_first(self) -> None:
        self.move_to(0)

    def action_last(self) -> None:
        self.move_to(self.count - 1)

    def action_choose(self) -> None:
        if self.count:
            self.post_message(self.Chosen())

    def on_click(self, event: events.Click) -> None:
        at = event.get_content_offset(self)
        if at and 0 < at.y <= self.count - self.top:
            self.move_to(self.top + at.y - 1)
            if event.chain > 1:
                self.action_choose()

    def on_mouse_scroll_down(self) -> None:
        self._scroll_with_cursor(_WHEEL)

    def on_mouse_scroll_up(self) -> None:
        self._scroll_with_cursor(-_WHEEL)

    def on_resize(self) -> None:
        self._set_top(self.top)

    def render_line(self, y: int) -> Strip:
        index = self.top + y - 1
        if y == 0:
            return self._draw("", [(column.title, "heading") for column in self._columns])
        if index < self.count:
            row = self._drawn[y - 1] = self._row_at(index)
            here = index == self.cursor
            # Signs as well as colours, for a terminal that has none.
            gutter = ("▌" if here else " ") + ("*" if row.marked else " ")
            cursor = self._cursor_style if here else None
            return self._draw(gutter, row.cells, cursor)
        self._drawn.pop(y - 1, None)
        text = self._placeholder if y == 2 and not self.count else ""
        centred = fit(text.center(self.size.width), self.size.width)
        return Strip([Segment(centred, self.tone("muted"))])

    @property
    def _cursor_style(self) -> Style:
        """Leaves each cell its own colour."""
        style = self.get_component_rich_style("cursor")
        return Style(bgcolor=style.bgcolor, bold=style.bold)

    @property
    def _page(self) -> int:
        return max(self.size.height - 1, 1)

    def _scroll_with_cursor(self, rows: int) -> None:
        top = self.top + rows
        self.move_to(self.cursor + rows)
        self._set_top(top)

    def _nearest_top(self, top: int) -> int:
        """As near to `top` as keeps the cursor in view and the table full."""
        top = min(max(top, self.cursor - self._page + 1), self.cursor, self.count - self._page)
        return max(top, 0)

    def _set_top(self, top: int) -> None:
        if (top := self._nearest_top(top)) != self.top:
            self.top = top
            self.refresh()

    def _draw(self, gutter: str, cells: Sequence[Toned], over: Style | None = None) -> Strip:
        total = self.size.width
        segments = [Segment(gutter.ljust(_GUTTER), self.tone("accent") + over)]
        for index, width in _widths(self._columns, total):
            text, tone = cells[index]
            cell = fit(text.rjust(width) if self._columns[index].right else text, width)
            segments.append(Segment(cell + " " * _GAP, self.tone(tone) + over))
        return Strip(segments).adjust_cell_length(total, self.tone("plain") + over)


@lru_cache(16)
def _widths(columns: tuple[Column, ...], total: int) -> list[tuple[int, int]]:
    """The index and the width of each column that is shown."""
    shown = {index: column for index, column in enumerate(columns) if total in column.shown_at}
    spare = max(total - _GUTTER - sum(column.width + _GAP for column in shown.values()), 0)
    shares = sum(column.share for column in shown.values()) or 1
    return [(at, column.width + spare * column.share // shares) for at, column in shown.items()]


def fit(text: str, width: int) -> str:
    """`text`, made safe to show, in exactly `width` cells."""
    text = printable(text[: 4 * width + 1])
    if cell_len(text) > width:
        return set_cell_size(text, width - 1) + "…"
    return set_cell_size(text, width)
