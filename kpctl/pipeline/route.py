"""What to call for a topic's records, and how."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from inspect import isasyncgenfunction, isgeneratorfunction, signature
from typing import Any, Literal

from kpctl.errors import UsageError
from kpctl.headers import DEFAULT_DEADLETTER_TOPIC, DEFAULT_RETRY_TOPIC
from kpctl.pipeline.command import Command
from kpctl.pipeline.policy import Policy
from kpctl.units import Duration, to_seconds

Handler = Callable[[Any], Any]
"""A plain or `async def` function of a `Record`, or of a list of them when `batch_size` is set."""

Middleware = Callable[[Handler], Handler]
"""A decorator. It returns an `async def` function when given one."""

MOST_WORKERS = 10_000
LARGEST_BATCH = 100_000


@dataclass(frozen=True)
class Route:
    """One handler for one or more topics. Each route has its own `concurrency` workers."""

    topics: str | Sequence[str]
    handler: Handler
    _: KW_ONLY
    policy: Policy = field(default_factory=Policy)
    concurrency: int = 1
    order: Literal["key", "partition", "none"] = "key"
    batch_size: int | None = None
    batch_wait: Duration = 0.25
    handler_timeout: Duration | None = None
    middleware: Sequence[Middleware] = ()
    """The first is outermost."""
    retry_topic: str = DEFAULT_RETRY_TOPIC
    deadletter_topic: str = DEFAULT_DEADLETTER_TOPIC

    def __post_init__(self) -> None:
        if not self.topic_names:
            raise UsageError("no topic: give -t TOPIC")
        if not callable(self.handler):
            raise UsageError("no handler: give --handler module:function or --exec COMMAND")
        if isgeneratorfunction(self.handler) or isasyncgenfunction(self.handler):
            raise UsageError("the handler has a `yield`, so calling it would not run its body")
        _check_takes_a_record(self.handler)
        if isinstance(self.handler, Command) and self.batch_size:
            raise UsageError("--exec runs a command for each record, so it takes no --batch-size")
        if not 1 <= self.concurrency <= MOST_WORKERS:
            raise UsageError(f"concurrency must be between 1 and {MOST_WORKERS:,}")
        if self.order not in ("key", "partition", "none"):
            raise UsageError(f"order must be key, partition or none, not {self.order!r}")
        if self.batch_size is not None and not 1 <= self.batch_size <= LARGEST_BATCH:
            raise UsageError(f"the batch size must be between 1 and {LARGEST_BATCH:,}")
        if self.handler_timeout is not None and not to_seconds(self.handler_timeout):
            raise UsageError("the handler timeout must be longer than 0")
        to_seconds(self.batch_wait)

    @property
    def topic_names(self) -> list[str]:
        return [self.topics] if isinstance(self.topics, str) else list(self.topics)


def _check_takes_a_record(handler: Handler) -> None:
    """The wrong signature would otherwise dead-letter every record."""
    try:
        signature(handler, follow_wrapped=False).bind(None)
    except TypeError as error:
        name = getattr(handler, "__qualname__", type(handler).__name__)
        raise UsageError(f"handler {name} must take one argument: {error}") from None
    except ValueError:
        pass  # some built-ins have no signature to check
