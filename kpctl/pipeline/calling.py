"""Wrap a route's handler in its timeout and middleware."""

from contextlib import ExitStack
from typing import Any

from kpctl.errors import UsageError
from kpctl.pipeline.command import Command
from kpctl.pipeline.route import Handler, Route
from kpctl.pipeline.scheduling import LANES
from kpctl.pipeline.timeouts import AbandonAfter, cancel_after
from kpctl.references import is_async
from kpctl.units import to_seconds


def wrap_handler(route: Route, cleanup: ExitStack) -> Handler:
    """`cleanup` ends the children and threads that calls leave behind."""
    handler = route.handler
    abandoning: AbandonAfter | None = None
    timeout = None if route.handler_timeout is None else to_seconds(route.handler_timeout)
    if isinstance(handler, Command):
        handler = cleanup.enter_context(handler.running(timeout))
    elif timeout and is_async(handler):
        handler = cancel_after(timeout, handler)
    elif timeout:
        handler = abandoning = AbandonAfter(timeout, handler, LANES[route.order])
        cleanup.callback(abandoning.close)

    for middleware in reversed(route.middleware):
        name = getattr(middleware, "__name__", repr(middleware))
        try:
            wrapped = middleware(handler)
        except Exception as error:
            raise UsageError(f"middleware {name} cannot wrap the handler: {error!r}") from error
        # A plain wrapper that dropped its coroutine would count the record as handled.
        if not callable(wrapped) or is_async(wrapped) != is_async(handler):
            kind = "an async def" if is_async(handler) else "a plain"
            raise UsageError(f"middleware {name} must return {kind} function, as the handler is")
        handler = wrapped
    return abandoning.noting_lanes(handler) if abandoning else handler


def log_calls(handler: Handler) -> Handler:
    """The last such line before a crash names its record."""

    def log(argument: Any) -> Any:
        for record in argument if isinstance(argument, list) else [argument]:
            record.log.info("calling the handler")
        return handler(argument)

    async def log_async(argument: Any) -> Any:
        return await log(argument)

    return log_async if is_async(handler) else log
