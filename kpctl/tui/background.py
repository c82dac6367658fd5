"""Run the core's blocking calls off the UI thread, without starving it."""

import asyncio
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

Result = TypeVar("Result")

AFTER_KEY = 0.05
"""Seconds in which the UI has the interpreter to itself: enough to draw its answer."""


class Background:
    """Daemon threads, so that a call which waits for a lost broker does not hold up quitting."""

    def __init__(self) -> None:
        self._threads: set[threading.Thread] = set()
        self._held_until = 0.0

    def start(self, function: Callable[[], Result]) -> Future[Result]:
        future: Future[Result] = Future()
        future.set_running_or_notify_cancel()

        def run() -> None:
            try:
                future.set_result(function())
            except Exception as error:
                future.set_exception(error)
            finally:
                self._threads.discard(thread)

        thread = threading.Thread(target=run, daemon=True)
        self._threads.add(thread)
        thread.start()
        return future

    async def call(self, function: Callable[[], Result]) -> Result:
        return await asyncio.wrap_future(self.start(function))

    def wait(self, seconds: float) -> bool:
        """Whether every call ended in that time."""
        deadline = time.monotonic() + seconds
        while self._threads and time.monotonic() < deadline:
            time.sleep(0.01)
        return not self._threads

    def hold(self, seconds: float) -> None:
        """Ask long loops to leave the interpreter to the UI. Zero lets them go on."""
        self._held_until = time.monotonic() + seconds

    def give_way(self) -> None:
        """For long loops, between steps. A held key slows them down, but never stops them."""
        deadline = self._held_until
        while time.monotonic() < min(deadline, self._held_until):
            time.sleep(0.005)
