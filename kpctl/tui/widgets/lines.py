"""Widgets that draw only the lines in view, and of those only the ones that changed."""

from collections.abc import Iterable, Sequence
from itertools import zip_longest
from typing import ClassVar, Generic, TypeVar

from rich.segment import Segment
from textual.binding import BindingType
from textual.geometry import Region, Size
from textual.strip import Strip

from kpctl.tui.keys import keys
from kpctl.tui.widgets.tones import TonedWidget

Item = TypeVar("Item")

_WHEEL = 3


class Lines(TonedWidget, Generic[Item]):
    """The stylesheet gives it a size and a background. A border or padding would not be drawn."""

    ALLOW_SELECT = False

    def __init__(self, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id=id, classes=classes)
        self._items: Sequence[Item] = ()
        self._strips: dict[int, Strip] = {}
        self._drawn_size = Size()

    def in_view(self) -> Sequence[Item]:
        """What each line shows, from the top. Equal items must look the same."""
        raise NotImplementedError

    def draw(self, item: Item, width: int) -> Iterable[Segment]:
        raise NotImplementedError

    def redraw(self) -> None:
        """Call it when `in_view` may have changed."""
        before, self._items = self._items, self.in_view()
        changed = [y for y, (old, new) in enumerate(zip_longest(before, self._items)) if old != new]
        for y in changed:
            self._strips.pop(y, None)
        if changed:
            self.refresh(*(Region(0, y, self._drawn_size.width, 1) for y in changed))

    def render_lines(self, crop: Region) -> list[Strip]:
        if (size := self.size) != self._drawn_size:
            self._drawn_size, self._items, self._strips = size, self.in_view(), {}
        if missing := [y for y in crop.line_range if y not in self._strips]:
            filters, background = self.get_line_filters(), self.background_colors[1]
            for y in missing:
                segments = self.draw(self._items[y], size.width) if y < len(self._items) else ()
                line = Segment.adjust_line_length(list(segments), size.width, self.tone("plain"))
                for line_filter in filters:
                    line = line_filter.apply(line, background)
                self._strips[y] = Strip(line, size.width)
        return [self._strips[y].crop(*crop.column_span) for y in crop.line_range]

    def notify_style_update(self) -> None:
        self._strips = {}
        super().notify_style_update()


class Scrolling(Lines[Item], can_focus=True):
    """It scrolls by itself: a `ScrollView` lays out the whole screen when its length changes."""

    BINDINGS: ClassVar[list[BindingType]] = keys(
        {
            "down,j": "move(1)",
            "up,k": "move(-1)",
            "pagedown,ctrl+d": "page(1)",
            "pageup,ctrl+u": "page(-1)",
            "home,g": "whole(-1)",
            "end,G": "whole(1)",
        }
    )
    count = 0
    top = 0
    """The first row in view."""

    @property
    def page(self) -> int:
        """How many rows fit."""
        return max(self.size.height, 1)

    def scroll_rows(self, rows: int) -> None:
        raise NotImplementedError

    def action_move(self, rows: int) -> None:
        self.scroll_rows(rows)

    def action_page(self, pages: int) -> None:
        self.scroll_rows(pages * self.page)

    def action_whole(self, direction: int) -> None:
        self.scroll_rows(direction * self.count)

    def on_mouse_scroll_down(self) -> None:
        self.scroll_rows(_WHEEL)

    def on_mouse_scroll_up(self) -> None:
        self.scroll_rows(-_WHEEL)

    def on_resize(self) -> None:
        self.scroll_rows(0)
