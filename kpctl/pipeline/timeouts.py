"""Give up on a call that takes too long."""

import asyncio
import threading
from collections.abc import Callable, Hashable
from concurrent.futures import Future, wait
from contextvars import ContextVar, copy_context
from inspect import isawaitable
from queue import SimpleQueue
from typing import Any

from kpctl.outcomes import HandlerTimeout
from kpctl.pipeline.route import Handler
from kpctl.pipeline.scheduling import LaneOf
from kpctl.record import Record
from kpctl.sends import Send, pending_sends

MOST_ABANDONED = 64

_lanes: ContextVar[frozenset[Hashable]] = ContextVar("lanes", default=frozenset())


def cancel_after(seconds: float, handler: Handler) -> Handler:
    async def timed(argument: Any) -> Any:
        limit = asyncio.timeout(seconds)
        try:
            async with limit:
                result = await handler(argument)
        except TimeoutError as error:
            if limit.expired():
                raise HandlerTimeout(seconds) from error.__cause__
            raise
        if limit.expired():  # the handler swallowed its cancellation, its work undone
            raise HandlerTimeout(seconds)
        return result

    return timed


class AbandonAfter:
    """A thread cannot be killed, so an overdue call is left to run and its result is ignored.

    Until it returns, calls for its lane wait, and time out in their turn without being made.
    """

    def __init__(self, seconds: float, handler: Handler, lane_of: LaneOf | None) -> None:
        self._seconds, self._handler, self._lane_of = seconds, handler, lane_of
        self._own = threading.local()
        self._runners: set[_Runner] = set()
        self._abandoned: dict[Future[Any], frozenset[Hashable]] = {}

    def noting_lanes(self, outermost: Handler) -> Handler:
        """Goes outside any middleware, which may pass on something other than the records."""

        def noted(work: Record | list[Record]) -> Any:
            _lanes.set(frozenset(map(self._lane, work if isinstance(work, list) else [work])))
            return outermost(work)

        return noted

    def __call__(self, argument: Any) -> Any:
        lanes = _lanes.get()
        while len(overdue := dict(self._abandoned)) >= MOST_ABANDONED:
            wait(overdue, return_when="FIRST_COMPLETED")
        if wait([call for call, held in overdue.items() if held & lanes], self._seconds).not_done:
            raise HandlerTimeout(self._seconds, "an earlier call for this key")

        # The worker's own list must not collect what an abandoned call sends later.
        sends: list[Send] = []
        context = copy_context()
        context.run(pending_sends.set, sends)
        runner = self._runner()
        call = runner.submit(lambda: context.run(self._handler, argument))
        if wait([call], self._seconds).not_done:
            self._retire(runner)
            self._abandoned[call] = lanes
            call.add_done_callback(self._abandoned.pop)
            raise HandlerTimeout(self._seconds)
        if (collected := pending_sends.get()) is not None:
            collected += sends
        if isawaitable(result := call.result()):  # an async handler behind a plain decorator
            return cancel_after(self._seconds, lambda _: result)(argument)
        return result

    def close(self) -> None:
        for runner in list(self._runners):
            self._retire(runner)

    def _lane(self, record: Record) -> Hashable:
        lane = self._lane_of(record) if self._lane_of else record.key
        # A keyless record must at least not run beside its own retry.
        return (record.topic, record.partition, record.offset) if lane is None else lane

    def _runner(self) -> "_Runner":
        """Each worker keeps one thread, so that a handler's thread-local connections last."""
        runner: _Runner | None = getattr(self._own, "runner", None)
        if runner is None or runner not in self._runners:
            runner = self._own.runner = _Runner()
            self._runners.add(runner)
        return runner

    def _retire(self, runner: "_Runner") -> None:
        self._runners.discard(runner)
        runner.calls.put(None)


class _Runner:
    """Unlike an executor's thread, this one does not hold up the interpreter's exit."""

    def __init__(self) -> None:
        self.calls: SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None] = SimpleQueue()
        threading.Thread(target=self._run, name="kpctl-timed", daemon=True).start()

    def submit(self, function: Callable[[], Any]) -> Future[Any]:
        future: Future[Any] = Future()
        self.calls.put((function, future))
        return future

    def _run(self) -> None:
        for function, future in iter(self.calls.get, None):
            try:
                future.set_result(function())
            except BaseException as error:
                future.set_exception(error)
