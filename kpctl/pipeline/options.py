"""The settings that belong to a whole consumer."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from kpctl.errors import UsageError
from kpctl.pipeline.calling import log_calls
from kpctl.pipeline.gate import LONGEST_SLOWDOWN, Gate
from kpctl.pipeline.hooks import Hooks
from kpctl.pipeline.route import Middleware, Route
from kpctl.telemetry.telemetry import Telemetry
from kpctl.units import Duration, to_seconds


@dataclass(frozen=True, kw_only=True)
class Options:
    start_from: Literal["earliest", "latest"] = "earliest"
    """Where a new group begins on its main topics."""
    commit_interval: Duration = 1.0
    """With 0, each record is committed before its worker starts the next."""
    drain_timeout: Duration = 25.0
    """How long a stop or a rebalance waits for running calls and forwards."""
    create_topics: bool = True
    rate: float | None = None
    """Records a second, across all routes."""
    slowdown: Duration = 0
    breaker: int | None = None
    park: Sequence[str] = ()
    """Records to dead-letter without a call, each as `topic:partition:offset`."""
    log_calls: bool = False
    backoff_fn: Callable[[int], Duration] | None = None
    """For the routes whose policy has none of its own."""
    middleware: Sequence[Middleware] = ()
    """Outside each route's own."""
    hooks: Hooks = field(default_factory=Hooks)
    telemetry: Telemetry = field(default_factory=Telemetry)
    registry: Mapping[str, Any] | str | None = field(default=None, repr=False)
    """The URL or settings of the schema registry that `record.decode()` uses."""

    def __post_init__(self) -> None:
        if self.start_from not in ("earliest", "latest"):
            raise UsageError(f"--from takes earliest or latest, not {self.start_from!r}")
        if self.rate is not None and not 0.0001 <= self.rate < math.inf:
            raise UsageError("the rate must be a number of records a second above 0")
        if self.breaker is not None and self.breaker < 1:
            raise UsageError("the breaker needs a count of failures, 1 or more")
        if to_seconds(self.slowdown) > LONGEST_SLOWDOWN:
            raise UsageError(f"the slowdown's base cannot be above {LONGEST_SLOWDOWN:.0f}s")
        to_seconds(self.commit_interval)
        to_seconds(self.drain_timeout)
        self.parked()

    def gate(self) -> Gate:
        return Gate(rate=self.rate, slowdown=to_seconds(self.slowdown), breaker=self.breaker)

    def applied_to(self, route: Route, outermost: Sequence[Middleware] = ()) -> Route:
        """The route with the middleware and backoff that all routes share."""
        shared = [*outermost, *[log_calls] * self.log_calls, *self.middleware]
        policy = replace(route.policy, backoff_fn=route.policy.backoff_fn or self.backoff_fn)
        return replace(route, policy=policy, middleware=[*shared, *route.middleware])

    def parked(self) -> list[tuple[str, int, int]]:
        places = []
        for text in self.park:
            if not (parts := re.fullmatch(r"([^:]+):([0-9]{1,10}):([0-9]{1,19})", text.strip())):
                raise UsageError(f"--park takes topic:partition:offset, not {text!r}")
            places.append((parts[1], int(parts[2]), int(parts[3])))
        return places


@dataclass(frozen=True, kw_only=True)
class Until:
    """What ends a run, besides a stop."""

    drained: bool = False
    max_records: int | None = None
    once: bool = False
