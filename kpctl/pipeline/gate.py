"""When the next call may start: pause, rate, slowdown and the breaker, for a whole consumer."""

import math
import threading
from collections.abc import Callable

from kpctl.pipeline.policy import Kind
from kpctl.telemetry.logs import get_logger

SLOWDOWN_FACTOR = 1.5
LONGEST_SLOWDOWN = 60.0
FIRST_PROBE_GAP = 0.25
LONGEST_PROBE_GAP = 10.0
_RATE_CATCH_UP = 0.02  # timers overshoot, and without this the rate would fall short


class Gate:
    """Workers share one. They skip it while it is not `active`."""

    def __init__(
        self, *, rate: float | None = None, slowdown: float = 0, breaker: int | None = None
    ) -> None:
        self.active = self.watches_outcomes = bool(rate or slowdown or breaker)
        self.closed = False
        self.paused = False
        self.tripped = False
        self.on_change: list[Callable[[], None]] = []
        self.on_abandon: list[Callable[[], None]] = []
        self._rate, self._slowdown, self._breaker = rate, slowdown, breaker
        # Reentrant, since a signal handler may pause or close in the middle of another.
        self._lock = threading.RLock()
        self._next_slot = -math.inf
        self._level = 0
        self._streak = 0
        self._prober: object = None
        self._probe_gap = FIRST_PROBE_GAP
        self._next_probe = 0.0

    def close(self) -> None:
        with self._lock:
            self.closed = self.active = True
        self._changed()

    def abandon(self) -> None:
        """Close, and kill the commands that are still running."""
        self.close()
        with self._lock:
            while self.on_abandon:
                self.on_abandon.pop()()

    def pause(self, paused: bool) -> None:
        with self._lock:
            self.paused = paused
            self.active = paused or self.closed or self.watches_outcomes
        self._changed()

    def reserve(self, records: int, now: float) -> float:
        """Seconds that the caller must first wait, for the rate and the slowdown."""
        with self._lock:
            wait = self._slowdown_at(self._level)
            if self._rate:
                slot = max(self._next_slot, now - _RATE_CATCH_UP)
                self._next_slot = slot + records / self._rate
                wait = max(wait, slot - now)
            return wait

    def enter(self, caller: object, now: float) -> float:
        """0 when the caller may call now, and must then `report`. Otherwise, seconds to wait."""
        with self._lock:
            if self.paused:
                return math.inf
            if not self.tripped:
                return 0
            if self._prober is not None:
                return math.inf
            if now < self._next_probe:
                return self._next_probe - now
            self._prober = caller
            self._next_probe = now + 1 / self._rate if self._rate else now
            return 0

    def report(self, caller: object, kind: Kind | None, now: float) -> None:
        """`kind` is None for a success."""
        with self._lock:
            was_tripped = self.tripped
            probed = self._prober is caller
            if probed:
                self._prober = None
            if kind is None:
                self._level = max(self._level - 1, 0)
                self._streak = 0
                self.tripped = False
            elif kind in ("retriable", "unretriable"):
                if self._slowdown and self._slowdown_at(self._level) < LONGEST_SLOWDOWN:
                    self._level += 1
                if kind == "retriable":
                    self._count_failure(probed, now)
            is_tripped = self.tripped
        if is_tripped and not was_tripped:
            get_logger().error("breaker open: probing one record at a time", failures=self._breaker)
        elif was_tripped and not is_tripped:
            get_logger().info("breaker closed: a call succeeded")
        if probed or was_tripped != is_tripped:
            self._changed()

    def _count_failure(self, probed: bool, now: float) -> None:
        self._streak += 1
        if probed and self.tripped:
            self._probe_gap = min(self._probe_gap * 2, LONGEST_PROBE_GAP)
        elif self._breaker and self._streak == self._breaker:
            self.tripped = True
            self._probe_gap = FIRST_PROBE_GAP
        else:
            return
        self._next_probe = max(self._next_probe, now + self._probe_gap)

    def _slowdown_at(self, level: int) -> float:
        return min(self._slowdown * SLOWDOWN_FACTOR**level, LONGEST_SLOWDOWN) if level else 0

    def _changed(self) -> None:
        for listener in self.on_change:
            listener()
