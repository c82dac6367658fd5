"""How a worker waits. Its logic is one coroutine, whether a thread or a task runs it."""

import time
from collections.abc import Awaitable, Callable, Coroutine
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Any, Protocol

from kpctl.sends import Send

if TYPE_CHECKING:
    from kpctl.pipeline.tasks import EventLoop


class Waiter(Protocol):
    resting: bool
    """Inside `wait`, so no call is running, and none starts before its feed is checked."""

    now: Callable[[], float]

    def wake(self) -> None:
        """From any thread. Ends the current wait, or the next."""

    async def wait(self, seconds: float | None) -> None:
        """May end early."""

    def complete(self, awaitable: Awaitable[Any]) -> Awaitable[Any]: ...

    def result_of(self, send: Send) -> Awaitable[object]: ...


class ThreadWaiter:
    """Blocks instead of suspending, so `run_blocking` can drive a coroutine that uses it."""

    def __init__(self, loop: "EventLoop", now: Callable[[], float] = time.monotonic) -> None:
        self.now = now
        self.resting = False
        self._loop = loop
        self._wakes: SimpleQueue[None] = SimpleQueue()

    def wake(self) -> None:
        if self._wakes.empty():
            self._wakes.put(None)

    async def wait(self, seconds: float | None) -> None:
        self.resting = True
        try:  # noqa: SIM105
            self._wakes.get(timeout=seconds)
        except Empty:
            pass
        self.resting = False

    async def complete(self, awaitable: Awaitable[Any]) -> Any:
        return self._loop.complete(awaitable)

    async def result_of(self, send: Send) -> object:
        return send.result()


def run_blocking(coroutine: Coroutine[Any, Any, Any]) -> None:
    try:
        coroutine.send(None)
    except StopIteration:
        return
    raise RuntimeError("a thread's worker suspended")
