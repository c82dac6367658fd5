"""The pane that shows one dead letter, fetched when it is asked for."""

import asyncio
from functools import partial

from textual import events
from textual.app import ComposeResult
from textual.containers import Vertical

from kpctl.dlq.ids import Place
from kpctl.dlq.letter import DeadLetter
from kpctl.errors import ClusterError, KpctlError
from kpctl.tui.pages import PAGES
from kpctl.tui.session import Session
from kpctl.tui.widgets.bar import Bar
from kpctl.tui.widgets.tones import Line
from kpctl.tui.widgets.viewer import Viewer, wrap

_NAMES = list(PAGES)
_SETTLE = 0.04
"""Seconds for which the cursor must rest before its record is fetched."""


class Detail(Vertical):
    def __init__(self, session: Session, page: str, title: str = "") -> None:
        super().__init__()
        self._session, self.page, self._title = session, page, title
        self._tabs, self.viewer = Bar(classes="caption"), Viewer()
        self._place: Place | None = None
        self._letter: DeadLetter | None = None
        self._stale = asyncio.Event()

    def compose(self) -> ComposeResult:
        yield self._tabs
        yield self.viewer

    def on_mount(self) -> None:
        self.turn_to(self.page)
        self.run_worker(self._keep_drawn())

    def on_resize(self) -> None:
        self._stale.set()

    def on_click(self, event: events.Click) -> None:
        if event.widget is self._tabs:
            left = event.screen_x - self._tabs.region.x - 1
            for name in _NAMES:
                if (left := left - len(name) - 2) < 0:
                    self.turn_to(name)
                    return

    def show(self, place: Place | None) -> None:
        if place != self._place:
            self._place = place
            self._stale.set()

    def reload(self) -> None:
        """For when the record's state may have changed, or the cluster is back."""
        if self._letter is None or self.page in ("Origin", "History"):
            self._stale.set()

    def turn_to(self, page: str) -> None:
        self.page = page
        tabs: Line = [(f" {name} ", "chosen" if name == page else "muted") for name in _NAMES]
        self._tabs.show([(" ", "plain"), *tabs], self._tabs.right)
        self._stale.set()

    def turn_by(self, pages: int) -> None:
        self.turn_to(_NAMES[(_NAMES.index(self.page) + pages) % len(_NAMES)])

    def fetch(self, place: Place) -> DeadLetter:
        """Blocks, and raises `KpctlError`."""
        letter = self._letter
        if letter is None or (letter.partition, letter.offset) != place:
            self._letter = None
            batches = list(self._session.queue.fetch({place[0]: [place[1]]}))
            if not batches:
                raise ClusterError("this dead letter has been deleted")
            letter = self._letter = batches[0][0]
        letter.state = self._session.watch.ledger.state_of(*place)
        return letter

    async def _keep_drawn(self) -> None:
        drawn: tuple[Place | None, str] | None = None
        while await self._stale.wait():
            self._stale.clear()
            await asyncio.sleep(_SETTLE if drawn and drawn[0] else 0)
            if self._stale.is_set():
                continue
            place, page = self._place, self.page
            drawing = asyncio.ensure_future(
                self._session.call(partial(self._rows, place, page, self.viewer.room))
            )
            # Another record's contents must not stay under the cursor while the broker is slow.
            if not (await asyncio.wait([drawing], timeout=0.3))[0]:
                self.viewer.show([[("Loading…", "muted")]])
                self._tabs.show(self._tabs.left)
            self.viewer.show(await drawing, from_top=(place, page) != drawn)
            name = f"{self._title}{place[0]}:{place[1]} " if place else ""
            self._tabs.show(self._tabs.left, [(name, "plain")])
            drawn = place, page

    def _rows(self, place: Place | None, page: str, width: int) -> list[Line]:
        try:
            return wrap(PAGES[page](self._session.queue, self.fetch(place)), width) if place else []
        except KpctlError as error:
            return wrap([[(str(error), "bad")]], width)
