"""Someone at the keyboard, who knows only what is on the screen."""

import asyncio
import time
from contextlib import asynccontextmanager

from textual import events

from kpctl import DeadLetterQueue, Selection
from kpctl.cli.dlq.browse import parse_filter
from kpctl.config.resolve import Config
from kpctl.kafka.cluster import Cluster
from kpctl.tui.app import Browser
from kpctl.tui.background import Background
from kpctl.tui.session import Session, Setup


class User:
    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app

    @property
    def lines(self):
        return [strip.text for strip in self.app.screen._compositor.render_strips()]

    @property
    def screen(self):
        return "\n".join(self.lines)

    @property
    def cursor(self):
        """The number and the text of the line that has the cursor."""
        return next((y, line) for y, line in enumerate(self.lines) if line.startswith("▌"))

    async def press(self, *keys):
        await self.pilot.press(*keys)

    def hammer(self, *keys):
        """Faster than the app answers."""
        for key in keys:
            self.app.post_message(events.Key(key, key if len(key) == 1 else None))

    async def until(self, condition, what="", timeout=60):
        deadline = time.monotonic() + timeout
        while not condition():
            assert time.monotonic() < deadline, f"never saw {what} in:\n{self.screen}"
            await asyncio.sleep(0.02)

    async def see(self, *texts):
        await self.until(lambda: all(text in self.screen for text in texts), texts)
        self.app.clear_notifications()

    async def open_records(self):
        """Those of every cause."""
        await self.press("G", "enter")
        await self.see("Records ·", "1 of ")

    async def filter(self, text):
        await self.press("slash")
        await self._enter(self.app.screen.input, text)

    async def fill(self, field, text):
        widget = self.app.screen.query_one(f"#{field}")
        await self._enter(widget.focus(), text)
        await self.until(lambda: not widget.has_focus, "the buttons take the focus")

    async def _enter(self, widget, text):
        await self.until(lambda: widget.has_focus, "the field take the focus")
        await self.press("end", "ctrl+u")
        await self.until(lambda: not widget.value, "an empty field")
        self.app.post_message(events.Paste(text))
        await self.until(lambda: widget.value == text, text)
        await self.press("enter")

    async def confirm(self):
        await self.until(lambda: not self.app.screen.query_one("#confirm").disabled, "the offer")
        await self.press("y")

    async def close(self, *result):
        await self.see(*result, "Close")
        await self.press("escape")

    async def command(self, name):
        self.hammer("colon", *name, "enter")


@asynccontextmanager
async def browsing(
    outage, *, pick=False, until="✓ complete", size=(140, 40), timeout=30, read_only=False
):
    """Opens the outage's dead letters and waits for the scan, or else opens the picker."""
    config = Config(outage.kafka.bootstrap, {}, timeout, {}, read_only)
    setup, threads = Setup(config, parse_filter, flags=["-b", config.bootstrap]), Background()
    start = Selection() if pick else Session(setup, outage.dlq, Selection(), threads)
    app = Browser(setup, threads, start)
    app.NOTIFICATION_TIMEOUT = 600  # `see` takes them away, so that none goes unseen
    async with app.run_test(size=size, notifications=True) as pilot:
        user = User(pilot)
        await user.see("Topics" if pick else until)
        yield user
    assert threads.wait(60), "a thread outlived the app"


def states(outage):
    with DeadLetterQueue(Cluster(outage.kafka.bootstrap, timeout=30), outage.dlq) as queue:
        return [letter.state for letter in queue.select(Selection(state="any"))]
