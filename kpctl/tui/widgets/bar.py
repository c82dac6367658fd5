"""One line of literal text, which changes without a new layout."""

from collections.abc import Iterable

from rich.segment import Segment
from textual.strip import Strip

from kpctl.text import printable
from kpctl.tui.widgets.lines import Lines
from kpctl.tui.widgets.tones import Line, Toned

_PROGRESS_WIDTH = 10


class Bar(Lines[tuple[Line, Line]]):
    left: Line = ()
    right: Line = ()

    def show(self, left: Line, right: Line = ()) -> None:
        """When both do not fit, `left` is cut."""
        self.left, self.right = left, right
        self.redraw()

    def in_view(self) -> list[tuple[Line, Line]]:
        return [(self.left, self.right)]

    def draw(self, item: tuple[Line, Line], width: int) -> Iterable[Segment]:
        left, right = map(self._strip, item)
        room = max(width - right.cell_length, 0)
        if left.cell_length > room > 2:
            left = Strip.join([left.crop(0, room - 2), self._strip([("…", "muted")])])
        return [*left.adjust_cell_length(room, self.tone("plain")), *right]

    def _strip(self, line: Line) -> Strip:
        return Strip([Segment(printable(text), self.tone(tone)) for text, tone in line])


def key_hints(hints: Iterable[tuple[str, str]]) -> list[Toned]:
    line: list[Toned] = []
    for key, meaning in hints:
        line += [(key, "accent"), (f" {meaning}  ", "muted")]
    return line


def progress_bar(fraction: float) -> list[Toned]:
    done = int(fraction * _PROGRESS_WIDTH)
    return [("━" * done, "warn"), ("─" * (_PROGRESS_WIDTH - done), "muted")]
