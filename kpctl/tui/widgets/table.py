"""A table that asks only for the rows in view, so that its cost is the same for any length."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import ClassVar, NamedTuple

from rich.cells import cell_len, set_cell_size
from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.binding import BindingType

from kpctl.text import printable
from kpctl.tui.keys import keys
from kpctl.tui.widgets.lines import Scrolling
from kpctl.tui.widgets.tones import Toned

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


class Row(NamedTuple):
    cells: Sequence[Toned]
    marked: bool = False


class _Drawn(NamedTuple):
    row: Row
    has_cursor: bool = False
    is_dim: bool = False


class Table(Scrolling[_Drawn | str]):
    BINDINGS: ClassVar[list[BindingType]] = keys({"enter": "choose"})

    def __init__(
        self,
        columns: Sequence[Column],
        row_at: Callable[[int], Row],
        *,
        chosen: Callable[[], None],
        moved: Callable[[], None] = lambda: None,
    ) -> None:
        """`chosen` and `moved` are called, not posted, so the next key finds their work done."""
        super().__init__()
        self._columns = tuple(columns)
        self._heading = _Drawn(Row([(column.title, "heading") for column in columns]))
        self._row_at, self._chosen, self._moved = row_at, chosen, moved
        self.cursor = 0
        self._placeholder = ""

    @property
    def page(self) -> int:
        return max(self.size.height - 1, 1)

    @property
    def shows_end(self) -> bool:
        return self.count <= self.top + self.page

    def show(self, count: int, cursor: int | None = None, *, placeholder: str = "") -> None:
        """`cursor` is where the current row now is: it keeps its line on the screen."""
        self.count, self._placeholder = count, placeholder
        cursor = max(min(self.cursor if cursor is None else cursor, count - 1), 0)
        self._place(cursor, self.top + cursor - self.cursor)

    def reveal_end(self) -> None:
        """Scroll down as far as the cursor stays in view."""
        self._place(self.cursor, self.count)

    def scroll_rows(self, rows: int) -> None:
        self._place(self.cursor + rows, self.top + rows)
        if rows:
            self._moved()

    def action_move(self, rows: int) -> None:
        self._place(self.cursor + rows, self.top)
        self._moved()

    def action_choose(self) -> None:
        if self.count:
            self._chosen()

    def on_click(self, event: events.Click) -> None:
        if 0 < event.y <= self.count - self.top:
            self.action_move(self.top + event.y - 1 - self.cursor)
            if event.chain > 1:
                self.action_choose()

    def watch_has_focus(self, _: bool) -> None:
        self.redraw()

    def in_view(self) -> list[_Drawn | str]:
        if not self.count:
            return [self._heading, "", self._placeholder]
        lines: list[_Drawn | str] = [self._heading]
        for index in range(self.top, min(self.top + self.page, self.count)):
            here = index == self.cursor
            lines.append(_Drawn(self._row_at(index), here, here and self._has_lost_focus))
        return lines

    def draw(self, item: _Drawn | str, width: int) -> Iterator[Segment]:
        if isinstance(item, str):
            yield Segment(fit(item.center(width), width), self.tone("muted"))
            return
        over = self._cursor_style(item.is_dim) if item.has_cursor else None
        # Signs as well as colours, for a terminal that has none.
        gutter = ("▌" if item.has_cursor else " ") + ("*" if item.row.marked else " ")
        yield Segment(gutter, self.tone("accent") + over)
        for index, cells in _widths(self._columns, width):
            text, tone = item.row.cells[index]
            cell = fit(text.rjust(cells) if self._columns[index].right else text, cells)
            yield Segment(cell + " " * _GAP, self.tone(tone) + over)
        if over:
            yield Segment(" " * width, over)

    @property
    def _has_lost_focus(self) -> bool:
        return self.can_focus and not self.has_focus

    def _cursor_style(self, is_dim: bool) -> Style:
        """Leaves each cell its own colour."""
        tint = self.colour("foreground", 0.1) if is_dim else self.colour("primary", 0.22)
        return Style(bgcolor=(self.background_colors[1] + tint).rich_color, bold=not is_dim or None)

    def _place(self, cursor: int, top: int) -> None:
        """Scrolls as near to `top` as keeps the cursor in view and the table full."""
        page, self.cursor = self.page, max(min(cursor, self.count - 1), 0)
        self.top = max(min(max(top, self.cursor - page + 1), self.cursor, self.count - page), 0)
        self.redraw()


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
