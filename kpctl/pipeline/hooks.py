"""The user's functions that hear about a consumer's life and its records' outcomes."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import copy_context
from dataclasses import dataclass
from queue import SimpleQueue
from typing import Any

from kpctl.errors import UsageError
from kpctl.pipeline.explanation import explain
from kpctl.pipeline.tasks import EventLoop
from kpctl.record import Record
from kpctl.telemetry.logs import FailureLog, get_logger

Hook = Callable[..., Any]


@dataclass(frozen=True, kw_only=True)
class Hooks:
    """Each may be plain or `async def`. One that raises is logged and changes no outcome.

    The exception is `on_start`, which stops the consumer before it joins its group.
    """

    on_start: Callable[[], Any] | None = None
    on_stop: Callable[[], Any] | None = None
    on_success: Callable[[Record], Any] | None = None
    on_retry: Callable[[Record, BaseException], Any] | None = None
    """Once the retry copy is acknowledged, or as a blocking retry begins its wait."""
    on_dead_letter: Callable[[Record, BaseException], Any] | None = None
    """Once the dead letter is acknowledged."""
    on_forward_error: Callable[[Record, BaseException], Any] | None = None


@contextmanager
def lifespan(hooks: Hooks, loop: EventLoop) -> Iterator[None]:
    try:
        if hooks.on_start:
            loop.complete(hooks.on_start())
    except Exception as error:
        raise UsageError(f"the start hook failed: {type(error).__name__}: {error}") from error
    try:
        yield
    finally:
        try:
            if hooks.on_stop:
                loop.complete(hooks.on_stop())
        except Exception:
            get_logger().exception("the stop hook failed")


class Announcer:
    """Calls record hooks in order on a thread of their own, so a slow one never stops polling."""

    def __init__(self, loop: EventLoop) -> None:
        self._loop = loop
        self._calls: SimpleQueue[tuple[Hook, Sequence[tuple[Any, ...]], Hook | None] | None]
        self._calls = SimpleQueue()
        self._log = FailureLog()
        self._thread = threading.Thread(
            target=copy_context().run, args=[self._run], name="kpctl-hooks", daemon=True
        )
        self._thread.start()

    def announce(
        self, hook: Hook, calls: Sequence[tuple[Any, ...]], then: Hook | None = None
    ) -> None:
        """Each of `calls` is the hook's arguments, a record first."""
        self._calls.put((hook, calls, then))

    def close(self, patience: float = 1.0) -> None:
        self._calls.put(None)
        self._thread.join(patience)

    def _run(self) -> None:
        for hook, calls, then in iter(self._calls.get, None):
            for arguments in calls:
                try:
                    if (result := hook(*arguments)) is not None:
                        self._loop.complete(result)
                except BaseException as error:
                    said = explain(error)
                    self._log.report(
                        arguments[0], said.type, said.message, said.trace, "hook failed"
                    )
            if then:
                then()
        self._log.flush()
