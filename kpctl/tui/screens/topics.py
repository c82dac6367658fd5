"""Pick one of the cluster's dead-letter topics."""

import asyncio
from collections.abc import Iterable
from functools import partial
from threading import Event
from typing import ClassVar

from textual.binding import BindingType

from kpctl.dlq.dialects import Dialects
from kpctl.dlq.discovery import FoundQueue, find_queues
from kpctl.dlq.selection import Selection
from kpctl.errors import ClusterError, KpctlError
from kpctl.kafka.admin import Admin
from kpctl.text import plural
from kpctl.tui.keys import keys
from kpctl.tui.screens.base import ListScreen
from kpctl.tui.screens.causes import CausesScreen
from kpctl.tui.session import Session, Setup
from kpctl.tui.widgets.table import WIDE, Column, Row

_COLUMNS = (
    Column("TOPIC", 20, share=1),
    Column("OPEN", 11, right=True),
    Column("TOTAL", 11, right=True),
    Column("DIALECT", 20, shown_at=WIDE),
    Column("PARTITIONS", 10, right=True, shown_at=WIDE),
)
_RETRY = 2.0
_TICK = 0.2


class TopicsScreen(ListScreen):
    BINDINGS: ClassVar[list[BindingType]] = keys(
        {"slash": "filter", "escape": "clear_filter", "p": "probe", "ctrl+r": "reload"}
    )

    def __init__(self, setup: Setup, selection: Selection) -> None:
        super().__init__(setup, _COLUMNS)
        self._selection = selection
        self._found: list[FoundQueue] | None = None
        self.topics: list[FoundQueue] = []
        self._filter = ""
        self._probe = self._opening = False

    def row_at(self, index: int) -> Row:
        found = self.topics[index]
        waiting = found.total is None and not found.problem
        counts = ["…" if waiting else found.spell(count) for count in (found.open, found.total)]
        return Row(
            [
                (found.topic, "plain"),
                (counts[0], "bad" if found.problem else "warn" if found.open else "muted"),
                (counts[1], "muted"),
                (found.dialect or "", "muted"),
                (str(found.partitions), "muted"),
            ]
        )

    def hints(self) -> Iterable[tuple[str, str]]:
        return [("enter", "open"), ("/", "filter"), ("p", "probe every topic"), ("^r", "reload")]

    def on_mount(self) -> None:
        self.action_reload()

    def cursor_moved(self) -> None:
        self.show_problem(self.topics[self.table.cursor].problem if self.topics else None)

    def choose(self) -> None:
        if not self._opening:
            self._opening = True
            self.run_worker(self._open(self.topics[self.table.cursor].topic), group="open")

    def action_reload(self) -> None:
        self.run_worker(self._load(), exclusive=True)

    def action_probe(self) -> None:
        self._probe = True
        self.action_reload()

    async def action_filter(self) -> None:
        from kpctl.tui.dialogs.prompt import FilterPrompt

        prompt = FilterPrompt(self._filter, "Part of a name.", str.strip)
        await self.app.push_screen(prompt, self._narrow)

    def action_clear_filter(self) -> None:
        self._narrow("")

    def _narrow(self, text: str | None) -> None:
        if text is not None:
            self._filter = text
            self._show()

    async def _load(self) -> None:
        """The names are shown at once, and the counts as they come."""
        stop = Event()
        self.status.show(self.status.left, [("counting… ", "warn")])
        ticking = self.set_interval(_TICK, self._show)
        try:
            while True:
                try:
                    self._found = await self.app.threads.call(partial(self._find, stop))
                    break
                except ClusterError as error:
                    self.show_problem(str(error))
                    await asyncio.sleep(_RETRY)
        except KpctlError as error:
            self.show_problem(str(error))
            return
        finally:
            stop.set()
            ticking.stop()
        self.status.show([(f" {plural(len(self._found), 'dead-letter topic')}", "plain")])
        self._show()
        self.cursor_moved()

    def _find(self, stop: Event) -> list[FoundQueue]:
        def listed(found: list[FoundQueue]) -> None:
            if not (stop.is_set() or self._probe):
                self._found = found

        config = self.setup.config
        dialects = Dialects(self.setup.dialect, config.table("dialects"))
        with Admin(config.cluster) as admin:
            return find_queues(admin, dialects, probe=self._probe, listed=listed, stop=stop)

    def _show(self) -> None:
        current = self.topics[self.table.cursor].topic if self.topics else None
        self.topics = [f for f in self._found or () if self._filter.lower() in f.topic.lower()]
        if self._found is None:
            placeholder = "Looking for dead-letter topics…"
        elif self._filter or self._probe:
            placeholder = "None found."
        else:
            placeholder = "No topic is named like one. p looks into all the others."
        cursor = next((at for at, found in enumerate(self.topics) if found.topic == current), 0)
        self.table.show(len(self.topics), cursor, placeholder=placeholder)
        self.caption.show([("  Topics", "strong"), (f"  {self._filter}", "accent")])

    async def _open(self, topic: str) -> None:
        threads = self.app.threads
        self.status.show(self.status.left, [("opening… ", "warn")])
        try:
            session = await threads.call(
                partial(Session, self.setup, topic, self._selection, threads)
            )
        except KpctlError as error:
            self.show_problem(str(error))
        else:
            self.workers.cancel_group(self, "default")  # the counting
            self.app.push_screen(CausesScreen(session), lambda _: self.action_reload())
        self.status.show(self.status.left)
        self._opening = False
