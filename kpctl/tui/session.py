"""One open topic: its queue, what has been read of it, and the filter in force."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from dataclasses import dataclass, replace
from shlex import join
from threading import Event
from typing import Any, TypeVar

from kpctl.config.resolve import Config
from kpctl.dlq.browsing.index import in_state
from kpctl.dlq.browsing.loading import Loading
from kpctl.dlq.browsing.watch import Watch
from kpctl.dlq.queue import DeadLetterQueue
from kpctl.dlq.selection import STATES, Selection
from kpctl.dlq.times import Moment, iso_time, to_millis
from kpctl.tui.background import Background

Result = TypeVar("Result")


@dataclass(frozen=True)
class Setup:
    """What the command line hands over."""

    config: Config
    parse_filter: Callable[[str], Selection]
    """Reads plain text or the command line's selectors. Raises `UsageError`."""
    dialect: str | None = None
    flags: Sequence[str] = ()
    """The words that make another command reach the same cluster."""


class Session:
    """Making one blocks, and raises `KpctlError`. After that it belongs to the UI thread."""

    def __init__(self, setup: Setup, topic: str, selection: Selection, threads: Background) -> None:
        self.setup, self.topic, self._threads = setup, topic, threads
        self.queue = DeadLetterQueue.from_config(setup.config, topic, setup.dialect)
        self.watch = Watch(self.queue)
        self.closed = Event()
        self._calls: list[Future[Any]] = []
        self._loops = [threads.start(lambda: self.watch.run(self.closed))]
        self._unfiltered: Loading | None = None
        self.state = selection.state or "open"
        self.filter = replace(selection, state=None)
        """As it was typed. `loading.selection` has its ages as the dates that they meant then."""
        self.loading = self._load()

    def apply(self, selection: Selection) -> None:
        """Show what it selects. With no state of its own, it keeps the current one."""
        self.state = selection.state or self.state
        previous, self.filter = self.filter, replace(selection, state=None)
        if self.filter != previous or self.filter.limit:
            old, self.loading = self.loading, self._load()
            self.loading.following, old.following = old.following, False
            if old is not self._unfiltered:
                old.stop.set()

    def next_state(self) -> None:
        states = (*STATES, "any")
        following = states[(states.index(self.state) + 1) % len(states)]
        self.apply(replace(self.filter, state=following))

    def counts(self) -> dict[str, int]:
        """Blocks. Empty when the ledger is unreadable."""
        ledger, found = self.watch.ledger, self.loading.index.offsets(self.watch.starts)
        states = () if ledger.problem else STATES
        return {state: in_state(found, ledger, state).count for state in states}

    @property
    def problem(self) -> str | None:
        """Also raises what killed a background loop, which would otherwise just go quiet."""
        for loop in self._loops:
            if loop.done():
                loop.result()
        return self.watch.problem or self.loading.problem or self.watch.ledger.problem

    def command(self, name: str, words: Sequence[str]) -> str:
        return join(["kpctl", "dlq", name, self.topic, *words, *self.setup.flags])

    async def call(self, function: Callable[[], Result]) -> Result:
        """Run something that uses the queue, which stays open until it returns."""
        future = self._threads.start(function)
        self._calls = [*(call for call in self._calls if not call.done()), future]
        return await asyncio.wrap_future(future)

    def close(self) -> None:
        self.closed.set()
        self.watch.hurry()
        self.loading.stop.set()
        if self._unfiltered:
            self._unfiltered.stop.set()
        self._threads.start(self._close_queue)

    def _close_queue(self) -> None:
        wait([*self._loops, *self._calls])
        self.queue.close()

    def _load(self) -> Loading:
        if self._unfiltered and not self.filter.narrows:
            return self._unfiltered
        # Which are "the first N" depends on the state. Otherwise one scan serves every state.
        state = self.state if self.filter.limit else "any"
        since, until = _pinned(self.filter.since), _pinned(self.filter.until)
        loading = Loading(replace(self.filter, state=state, since=since, until=until))
        if not self.filter.narrows:
            self._unfiltered = loading
        give_way = self._threads.give_way
        self._loops.append(
            self._threads.start(lambda: loading.run(self.queue, self.watch, give_way))
        )
        return loading


def _pinned(moment: Moment | None) -> Moment | None:
    """An hour later, `--until 1h` would take in records that were never on the screen."""
    return moment and (iso_time(to_millis(moment)) or moment)
