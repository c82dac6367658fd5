"""Latency histograms as plain numbers, which are quick to update and add up across processes."""

import threading
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any

from kpctl.references import is_async

Handler = Callable[[Any], Any]
"""Plain or `async def`. It takes a record, or a list of them."""

BOUNDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)


@dataclass(slots=True)
class Histogram:
    counts: list[int] = field(default_factory=lambda: [0] * (len(BOUNDS) + 1))
    """For each of `BOUNDS`, and last for what is above them all. Not cumulative."""
    seconds: float = 0.0

    def add(self, other: "Histogram") -> None:
        self.counts = [a + b for a, b in zip(self.counts, other.counts, strict=True)]
        self.seconds += other.seconds


@dataclass
class Timings:
    """By topic."""

    calls: defaultdict[str, Histogram] = field(default_factory=lambda: defaultdict(Histogram))
    sends: defaultdict[str, Histogram] = field(default_factory=lambda: defaultdict(Histogram))
    send_errors: Counter[str] = field(default_factory=Counter)

    def add(self, other: "Timings") -> None:
        for ours, theirs in ((self.calls, other.calls), (self.sends, other.sends)):
            for topic, histogram in theirs.items():
                ours[topic].add(histogram)
        self.send_errors.update(other.send_errors)


class Stopwatch:
    """Gathers `Timings` from any thread."""

    def __init__(self) -> None:
        self._timings = Timings()
        self._lock = threading.Lock()

    def read(self) -> Timings:
        copy = Timings()
        with self._lock:
            copy.add(self._timings)
        return copy

    def on_send(self, topic: str, seconds: float, ok: bool) -> None:
        self._observe(self._timings.sends, topic, seconds)
        if not ok:
            with self._lock:
                self._timings.send_errors[topic] += 1

    def middleware(self, handler: Handler) -> Handler:
        calls, observe = self._timings.calls, self._observe

        def timed(work: Any) -> Any:
            topic = (work[0] if type(work) is list else work).topic
            start = perf_counter()
            try:
                return handler(work)
            finally:
                observe(calls, topic, perf_counter() - start)

        async def timed_async(work: Any) -> Any:
            topic = (work[0] if type(work) is list else work).topic
            start = perf_counter()
            try:
                return await handler(work)
            finally:
                observe(calls, topic, perf_counter() - start)

        return timed_async if is_async(handler) else timed

    def _observe(self, histograms: dict[str, Histogram], topic: str, seconds: float) -> None:
        bucket = bisect_left(BOUNDS, seconds)
        with self._lock:
            histogram = histograms[topic]
            histogram.counts[bucket] += 1
            histogram.seconds += seconds
