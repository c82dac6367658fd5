"""The one event loop that async handlers and hooks share, so that they can share connections."""

import asyncio
import inspect
import threading
import time
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from kpctl.sends import Send

_PATIENCE_WITH_CANCELLED = 2.0


class EventLoop:
    """Runs on its own thread, from first use until `close`."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._running: tuple[asyncio.AbstractEventLoop, threading.Thread] | None = None
        self._closing = False

    def spawn(self, coroutine: Coroutine[Any, Any, Any]) -> Future[Any]:
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop())

    def soon(self, callback: Callable[[], None]) -> None:
        with suppress(RuntimeError):  # closed, so nobody is left to tell
            self._loop().call_soon_threadsafe(callback)

    def complete(self, result: object) -> Any:
        """Waits for `result` if it is awaitable. Not for use on the loop's own thread."""

        async def awaited(awaitable: Awaitable[Any]) -> Any:
            return await awaitable

        return self.spawn(awaited(result)).result() if inspect.isawaitable(result) else result

    def close(self) -> None:
        if self._running and not self._closing:
            self._closing = True
            loop, thread = self._running
            loop.call_soon_threadsafe(loop.stop)
            thread.join(_PATIENCE_WITH_CANCELLED)

    def _loop(self) -> asyncio.AbstractEventLoop:
        if not self._running:
            with self._lock:
                if not self._running:
                    loop = asyncio.new_event_loop()
                    thread = threading.Thread(
                        target=self._run, args=[loop], name="kpctl-async", daemon=True
                    )
                    thread.start()
                    self._running = loop, thread
        return self._running[0]

    def _run(self, loop: asyncio.AbstractEventLoop) -> None:
        # The runner cancels what is left, and closes the loop.
        with asyncio.Runner(loop_factory=lambda: loop):
            while not self._closing:
                # A handler's own task that calls sys.exit takes the loop down with it.
                with suppress(SystemExit, KeyboardInterrupt):
                    loop.run_forever()


class TaskWaiter:
    def __init__(self, loop: EventLoop) -> None:
        self.now = time.monotonic
        self.resting = False
        self._loop = loop
        self._woken = asyncio.Event()

    def wake(self) -> None:
        self._loop.soon(self._woken.set)

    async def wait(self, seconds: float | None) -> None:
        self.resting = True
        # A cancellation here is a handler's stray one. Workers end by their gate.
        with suppress(TimeoutError, asyncio.CancelledError):
            if seconds == 0:
                await asyncio.sleep(0)
            else:
                async with asyncio.timeout(seconds):
                    await self._woken.wait()
        self._woken.clear()
        self.resting = False

    def complete(self, awaitable: Awaitable[Any]) -> Awaitable[Any]:
        return awaitable

    def result_of(self, send: Send) -> Awaitable[object]:
        return send
