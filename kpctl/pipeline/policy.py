"""What becomes of a record whose handler raised."""

import math
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Literal

from msgspec import Struct

from kpctl.errors import UsageError
from kpctl.outcomes import Fatal, Retry, causes, says
from kpctl.telemetry.logs import get_logger
from kpctl.units import Duration, format_duration, to_seconds

LONGEST_WAIT = 7 * 86_400.0
"""A retry topic outlives its source by this much, so a longer wait could lose the record."""


Kind = Literal["retriable", "unretriable", "omitted", "fatal"]


class Verdict(Struct, gc=False):
    kind: Kind
    delay: float | None = None
    """Seconds until the next attempt. None when there is not to be one."""


@dataclass(frozen=True, kw_only=True)
class Policy:
    """How often, how soon and where a failed record is tried again."""

    retries: int | Literal["forever"] = 3
    retry_mode: Literal["topic", "blocking"] = "topic"
    backoff: Duration = 1.0
    backoff_factor: float = 2.0
    max_backoff: Duration | None = None
    """By default 10 minutes, or `backoff` if that is longer."""
    jitter: float = 0.2
    backoff_fn: Callable[[int], Duration] | None = None
    """Takes the number of the attempt that failed, and replaces the built-in backoff."""
    unretriable: Sequence[type[BaseException]] = ()

    def __post_init__(self) -> None:
        if self.retries != "forever" and not (isinstance(self.retries, int) and self.retries >= 0):
            raise UsageError(f"retries must be 0 or more, or forever, not {self.retries!r}")
        if self.retry_mode not in ("topic", "blocking"):
            raise UsageError(f"retry mode must be topic or blocking, not {self.retry_mode!r}")
        if not 1 <= self.backoff_factor < math.inf:
            raise UsageError(f"the backoff factor must be 1 or more, not {self.backoff_factor}")
        if not 0 <= self.jitter <= 1:
            raise UsageError(f"jitter must be between 0 and 1, not {self.jitter}")
        if max(self._bounds) > LONGEST_WAIT:
            raise UsageError("a backoff cannot be longer than 7d")
        for kind in self.unretriable:
            if not (isinstance(kind, type) and issubclass(kind, BaseException)):
                raise UsageError(f"unretriable takes exception classes, and {kind!r} is not one")

    def judge(self, error: BaseException, attempt: int, *, counts: bool = True) -> Verdict:
        """A failure that does not count cannot use up the retries."""
        kind, asked = self.classify(error)
        exhausted = counts and self.retries != "forever" and attempt > self.retries
        if kind != "retriable" or exhausted:
            return Verdict(kind)
        return Verdict(kind, min(self.delay(attempt) if asked is None else asked, LONGEST_WAIT))

    def classify(self, error: BaseException) -> tuple[Kind, float | None]:
        """The error's class, and the delay that it asks for."""
        kind: Kind = "retriable"
        asked = None
        for link in causes(error):
            if isinstance(link, Fatal):
                return "fatal", None
            if says(link, "is_omitted"):
                kind = "omitted"
            elif kind == "retriable":
                if says(link, "is_unretriable") or isinstance(link, self._unretriable):
                    kind = "unretriable"
                elif asked is None and isinstance(link, Retry):
                    asked = link.after
        return kind, asked

    def delay(self, attempt: int) -> float:
        if self.backoff_fn:
            try:
                return to_seconds(self.backoff_fn(attempt))
            except Exception as error:
                get_logger().error("backoff function failed: using the built-in", error=repr(error))
        least, most = _spread(attempt, *self._bounds, self.backoff_factor, self.jitter)
        return least + (most - least) * random.random()

    def describe(self) -> dict[str, object]:
        first, cap = map(format_duration, self._bounds)
        built_in = f"{first} x{self.backoff_factor:g} up to {cap}, jitter {self.jitter:g}"
        backoff = "a function" if self.backoff_fn else built_in
        return {"retries": self.retries, "retry_mode": self.retry_mode, "backoff": backoff}

    @cached_property
    def _unretriable(self) -> tuple[type[BaseException], ...]:
        return tuple(self.unretriable)

    @cached_property
    def _bounds(self) -> tuple[float, float]:
        first = to_seconds(self.backoff)
        return first, max(first, 600) if self.max_backoff is None else to_seconds(self.max_backoff)


@lru_cache(maxsize=256)
def _spread(
    attempt: int, first: float, cap: float, factor: float, jitter: float
) -> tuple[float, float]:
    # Held where the power still fits a float, which is far past any cap.
    delay = min(first * math.exp(min((attempt - 1) * math.log(factor), 100)), cap)
    return delay * (1 - jitter), min(delay * (1 + jitter), cap)
