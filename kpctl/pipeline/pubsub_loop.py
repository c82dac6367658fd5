"""A pool's loop. It keeps leases alive whatever handlers do, until the last call has ended."""

import time
from collections import deque
from dataclasses import dataclass

from kpctl.errors import StoppedPartway
from kpctl.pipeline.gate import Gate
from kpctl.pipeline.options import Until
from kpctl.pipeline.partition import Partition
from kpctl.pipeline.pubsub_settlement import PoolSettlement
from kpctl.pipeline.pubsub_subscription import Subscription
from kpctl.pipeline.scheduling import WorkQueue
from kpctl.pipeline.winding import WindDown
from kpctl.telemetry.logs import ProblemLog

_BUSY_WAIT = 0.01
_IDLE_WAIT = 0.1
_MOST_AHEAD = 2000
_MOST_BYTES = 64_000_000
_REDELIVERY_SLACK = 1.0


@dataclass(kw_only=True)
class PoolLoop:
    subscription: Subscription
    settlement: PoolSettlement
    feed: Partition
    queue: WorkQueue
    wind_down: WindDown
    gate: Gate
    until: Until

    def __post_init__(self) -> None:
        route = self.feed.stream.route
        batch = route.batch_size or 1
        self.last_tick = time.monotonic()
        self._least_window = 2 * route.concurrency * batch
        self._budget = self.until.max_records
        if self.until.once:
            self._budget = min(self._budget or batch, batch)
        self._arrivals: deque[float] = deque(maxlen=_MOST_AHEAD)
        self._problems = ProblemLog()

    @property
    def problem(self) -> str | None:
        return self.subscription.problem or self.settlement.forwarder.problem

    def run(self) -> None:
        """Until the gate closes or the run's end is reached. Raises what stopped it early."""
        attention, drained = self.wind_down.attention, False
        try:
            while not (self.gate.closed or self.settlement.stopper or drained or self._is_spent()):
                attention.wait(_BUSY_WAIT if self.feed.tracker else _IDLE_WAIT)
                attention.clear()
                self.settlement.collect()
                self._take_in()
                self._problems.see(self.problem)
                drained = self.until.drained and self._is_drained()
        finally:
            self.gate.close()
            self.subscription.stop_pulling()
            cut_short = self.wind_down([self.feed], True, self._keep_leases)
        if stopper := self.settlement.stopper or cut_short:
            raise stopper
        if drained and self.settlement.refused:
            raise StoppedPartway(
                f"unretriable messages remain on {self.subscription.path}: "
                "give --deadletter-topic to move them to Kafka"
            )

    def _take_in(self) -> None:
        now = self.last_tick = time.monotonic()
        if deliveries := self.subscription.collect():
            self.queue.add(self.settlement.admit(deliveries))
            self._arrivals.extend([now] * len(deliveries))
            if self._budget is not None:
                self._budget -= len(deliveries)
        if room := self._room(now):
            self.subscription.pull(room)

    def _room(self, now: float) -> int:
        """About a second's work is held, so that a slow handler leaves the rest to other pools."""
        while self._arrivals and self._arrivals[0] < now - 1:
            self._arrivals.popleft()
        held = len(self.feed.tracker)
        window = max(self._least_window, len(self._arrivals) - held)
        if self.gate.paused or held > window // 2 or self.feed.tracker.held_bytes > _MOST_BYTES:
            return 0
        return window - held if self._budget is None else min(window - held, self._budget)

    def _is_spent(self) -> bool:
        return self._budget == 0 and not self.feed.tracker

    def _is_drained(self) -> bool:
        if self.feed.tracker or self.last_tick < self.settlement.last_due + _REDELIVERY_SLACK:
            self.subscription.empty_pulls = 0
        # The first may have begun while there was still work.
        return self.subscription.empty_pulls >= 2

    def _keep_leases(self, seconds: float) -> None:
        self.subscription.collect()
        self.last_tick = time.monotonic()
        time.sleep(seconds)
