"""What the causes and the records of a topic share: filter, state, detail pane and upkeep."""

import asyncio
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from shlex import join
from typing import ClassVar

from textual.binding import BindingType
from textual.widget import Widget

from kpctl.dlq.ids import Place
from kpctl.dlq.selection import Selection
from kpctl.tui.keys import keys
from kpctl.tui.pages import PAGES
from kpctl.tui.screens.base import ListScreen
from kpctl.tui.screens.status import counts_line, scan_line
from kpctl.tui.session import Session
from kpctl.tui.targets import Target
from kpctl.tui.widgets.bar import Bar
from kpctl.tui.widgets.detail import Detail
from kpctl.tui.widgets.table import Column
from kpctl.tui.widgets.tones import Toned

_TICK = 0.25
_AGES = 5
"""Seconds between redraws when only the ages change."""
_FILTER_HINT = (
    "Plain text, or selectors: 3:10-40 --cause --error --key --header --grep --origin --since "
    "--until --state --limit --where"
)


class TopicScreen(ListScreen):
    BINDINGS: ClassVar[list[BindingType]] = keys(
        {
            "escape": "back",
            "slash": "filter",
            "s": "state",
            "f": "follow",
            "space": "mark",
            "a": "mark_all",
            "z": "zoom",
            "right,right_square_bracket": "turn(1)",
            "left,left_square_bracket": "turn(-1)",
            **{str(number): f"page('{name}')" for number, name in enumerate(PAGES, 1)},
            "r": "act('replay')",
            "e": "act('edit')",
            "d": "act('discard')",
            "u": "act('restore')",
            "x": "act('export')",
            "y": "act('copy_value')",
            "c": "act('copy_command')",
            "h": "act('history')",
        }
    )

    def __init__(self, session: Session, columns: Sequence[Column], detail: Detail) -> None:
        super().__init__(session.setup, columns, session.topic)
        self.session, self.detail = session, detail
        self.all_marked = False
        self.complete = False
        """Whether the rows on the screen are all there are."""
        self._filter = Bar(id="filter")
        self._wake = asyncio.Event()
        self._view: object = None

    def gather(self, fresh: bool) -> Callable[[], None]:
        """Off the UI thread, work out the rows. Returns what puts them on the screen.

        `fresh` says that the filter or the state has changed, so rows need not stay as they were.
        """
        raise NotImplementedError

    def place(self) -> Place | None:
        """The dead letter in the detail pane."""
        raise NotImplementedError

    def target(self) -> Target:
        """What an action is about. Raises `Refused` when that is nothing."""
        raise NotImplementedError

    def describe(self) -> tuple[str, str]:
        """The table's title, and what is marked."""
        raise NotImplementedError

    def describe_marks(self, count: int, visible: int) -> str:
        if self.all_marked:
            return "all marked"
        hidden = f" ({count - visible:,} hidden)" if count > visible else ""
        return f"{count:,} marked{hidden}" if count else ""

    def clear_marks(self) -> None:
        self.all_marked = False
        self.show_cursor()
        self.table.redraw()

    def compose(self) -> Iterable[Widget]:
        for widget in super().compose():
            yield widget
            if widget is self.status:
                yield self._filter

    def panes(self) -> Iterable[Widget]:
        return [*super().panes(), self.detail]

    def hints(self) -> Iterable[tuple[str, str]]:
        restoring = self.session.state == "discarded"
        changes = [("r", "replay"), ("u", "restore") if restoring else ("d", "discard")]
        writable = not self.setup.config.read_only
        yield from [("/", "filter"), ("s", "state"), ("space", "mark"), *changes * writable]
        yield from [("←→", "tabs"), *[("e", "edit")] * writable, ("a", "all"), ("x", "export")]
        yield from [("c", "command"), ("h", "history"), ("f", "follow"), (":", "more")]

    def on_mount(self) -> None:
        self.run_worker(self._keep_current())

    def on_screen_resume(self) -> None:
        self._wake.set()

    def cursor_moved(self) -> None:
        self.show_cursor()

    def show_cursor(self) -> None:
        title, marked = self.describe()
        position = f"{self.table.cursor + 1:,} of {self.table.count:,}" if self.table.count else ""
        self.caption.show(
            [(f"  {title}", "strong")], [(marked, "accent"), (f"  {position} ", "plain")]
        )
        self.detail.show(self.place())

    @property
    def placeholder(self) -> str:
        session = self.session
        if not self.complete:
            return "Nothing found so far." if session.problem else "Scanning…"
        kind = "dead letters" if session.state == "any" else f"{session.state} dead letters"
        return f"No {kind}{' match the filter' * session.filter.narrows}. s shows another state."

    def action_act(self, name: str) -> None:
        from kpctl.tui.actions import perform

        under_way = any(worker.name == name and not worker.is_finished for worker in self.workers)
        if self.is_settled and not under_way:
            self.run_worker(perform(self, name), name)

    async def action_filter(self) -> None:
        from kpctl.tui.dialogs.prompt import FilterPrompt

        current = join(self.session.filter.arguments())
        prompt = FilterPrompt(current, _FILTER_HINT, self.setup.parse_filter)
        await self.app.push_screen(prompt, self.apply_filter)

    def apply_filter(self, selection: Selection | None) -> None:
        if selection:
            self.session.apply(selection)
            self._wake.set()

    def action_state(self) -> None:
        self.session.next_state()
        self._wake.set()

    def action_follow(self) -> None:
        self.session.loading.following = not self.session.loading.following
        self._wake.set()

    def action_mark_all(self) -> None:
        marked = self.all_marked
        self.clear_marks()
        self.all_marked = not marked
        self.show_cursor()
        self.table.redraw()

    def action_turn(self, pages: int) -> None:
        self.detail.turn_by(pages)

    def action_page(self, name: str) -> None:
        self.detail.turn_to(name)

    def action_zoom(self) -> None:
        zoomed = self.query_one("#panes").toggle_class("zoomed").has_class("zoomed")
        (self.detail.viewer if zoomed else self.table).focus()

    def action_back(self) -> None:
        if self.query_one("#panes").has_class("zoomed"):
            self.action_zoom()
        elif not self.table.has_focus:
            self.table.focus()
        else:
            self.leave()

    def leave(self) -> None:
        raise NotImplementedError

    async def _keep_current(self) -> None:
        seen = None
        while True:
            self._wake.clear()
            session, watch = self.session, self.session.watch
            loading = session.loading
            now = (
                loading,
                session.state,
                loading.complete,
                loading.index.count,
                loading.fraction,
                watch.starts,
            )
            ages = time.monotonic() // _AGES
            outside = (id(watch.ledger), watch.problem)
            if self._is_in_view:
                if (now, outside, ages) != seen:
                    await self._update()
                    if seen and outside != seen[1]:
                        self.detail.reload()
                    seen = now, outside, ages
                self.status.show(self.status.left, scan_line(session, self.complete))
                self.show_problem(session.problem)
            with suppress(TimeoutError):
                awaits_rows = not (self.table.count or self.complete or session.problem)
                await asyncio.wait_for(self._wake.wait(), 0.02 if awaits_rows else _TICK)

    async def _update(self) -> None:
        session = self.session
        view, complete = (session.loading, session.state), session.loading.complete
        fresh, begun = view != self._view, session.loading.fraction > 0
        show, counts = await session.call(lambda: (self.gather(fresh), session.counts()))
        if view != (session.loading, session.state):
            return
        self._view, self.complete = view, complete
        if fresh:
            self.all_marked = False
            self.show_hints()
            self._filter.display = session.filter.narrows
        show()
        self.show_cursor()
        self.status.show(counts_line(session, counts), scan_line(session, complete))
        notes: list[Toned] = [(f"  {note}", "warn") for note in session.loading.notes]
        self._filter.show([(" / ", "accent"), (join(session.filter.arguments()), "strong"), *notes])
        if begun:
            self.call_after_refresh(self.app.started)

    @property
    def _is_in_view(self) -> bool:
        """Textual also counts a list under another, and repaints the whole terminal for it."""
        return [screen for screen in self.app.screen_stack if not screen.is_modal][-1:] == [self]

    @property
    def is_settled(self) -> bool:
        """Whether the rows are those of the filter and state in force."""
        return self._view == (self.session.loading, self.session.state)
