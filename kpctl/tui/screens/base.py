"""What every screen has: the cluster's name, a banner for trouble, a table and key hints."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Vertical
from textual.screen import Screen
from textual.widget import Widget
from textual.widgets import Static

from kpctl.text import printable
from kpctl.tui.keys import keys
from kpctl.tui.session import Setup
from kpctl.tui.widgets.bar import Bar, key_hints
from kpctl.tui.widgets.table import Column, Row, Table
from kpctl.tui.widgets.tones import Toned

if TYPE_CHECKING:
    from kpctl.tui.app import Browser


class Pane(Vertical):
    BLANK = True  # its children cover it, so Textual need not style each of its lines


class ListScreen(Screen[None]):
    app: "Browser"
    BLANK = True
    AUTO_FOCUS = "Table"
    BINDINGS: ClassVar[list[BindingType]] = keys(
        {
            "question_mark": "app.help",
            "colon,ctrl+p": "app.palette",
            "tab,shift+tab": "app.focus_next",
            "q": "app.quit",
        }
    )

    def __init__(self, setup: Setup, columns: Sequence[Column], topic: str | None = None) -> None:
        super().__init__()
        self.setup, self._topic = setup, topic
        self.table = Table(columns, self.row_at, chosen=self.choose, moved=self.cursor_moved)
        self.caption = Bar(classes="caption")
        self.status = Bar(id="status")
        self.banner = Static(id="banner", markup=False)
        self._heading, self._hints = Bar(id="heading"), Bar(id="hints")
        self._problem: str | None = None

    def row_at(self, index: int) -> Row:
        raise NotImplementedError

    def cursor_moved(self) -> None:
        raise NotImplementedError

    def choose(self) -> None:
        """Open the row under the cursor."""
        raise NotImplementedError

    def hints(self) -> Iterable[tuple[str, str]]:
        """The most useful first: those that do not fit are left out."""
        raise NotImplementedError

    def panes(self) -> Iterable[Widget]:
        return [Pane(self.caption, self.table, id="list")]

    def compose(self) -> ComposeResult:
        yield self._heading
        yield self.status
        yield self.banner
        yield Pane(*self.panes(), id="panes")
        yield self._hints

    def on_resize(self) -> None:
        config = self.setup.config
        place: list[Toned] = [
            (" kpctl ", "accent"),
            (f" {self._topic or 'Dead-letter topics'}", "strong"),
        ]
        mode: list[Toned] = [("  read-only", "warn")] if config.read_only else []
        cluster = f"{config.profile} " if config.profile else ""
        cluster += config.bootstrap
        room = max(self.size.width - sum(len(text) for text, _ in place + mode) - 4, 16)
        cluster = cluster if len(cluster) <= room else cluster[: room - 1] + "…"
        self._heading.show(place, [(f" {cluster}", "plain"), *mode, (" ", "plain")])
        self.show_hints()

    def on_descendant_focus(self) -> None:
        for caption in self.query(".caption"):
            caption.set_class(self.focused in caption.siblings, "active")

    def show_hints(self) -> None:
        last = key_hints([("?", "help"), ("q", "quit")])
        room = self.size.width - sum(len(text) for text, _ in last) - 1
        fitting = []
        for key, meaning in self.hints():
            if (room := room - len(key) - len(meaning) - 3) > 0:
                fitting.append((key, meaning))
        self._hints.show([(" ", "plain"), *key_hints(fitting)], last)

    def show_problem(self, problem: str | None) -> None:
        if problem != self._problem:
            self._problem = problem
            self.banner.update(f"! {printable(problem)}" if problem else "")
            self.banner.display = bool(problem)
