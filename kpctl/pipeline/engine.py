"""The polling thread's loop. It keeps polling whatever handlers and waits do."""

import time
from dataclasses import dataclass

from kpctl.errors import StoppedPartway
from kpctl.kafka.client import Consumer
from kpctl.kafka.failures import cluster_error
from kpctl.pipeline.commits import Committer
from kpctl.pipeline.fetching import Fetcher
from kpctl.pipeline.gate import Gate
from kpctl.pipeline.intake import Intake
from kpctl.pipeline.lookout import Lookout
from kpctl.pipeline.membership import Membership
from kpctl.pipeline.options import Until
from kpctl.pipeline.pacing import Pacing
from kpctl.pipeline.settlement import Settlement
from kpctl.pipeline.winding import WindDown
from kpctl.telemetry.logs import ProblemLog
from kpctl.units import now_ms

IDLE_POLL = 0.1
BUSY_POLL = 0.01
HURRIED_POLL = 0.001
_UPKEEP_INTERVAL = 1.0
_ENOUGH_QUEUED = 1000
"""Running further ahead of a quick handler only pushes its records out of the cache."""


@dataclass(kw_only=True)
class Engine:
    consumer: Consumer
    membership: Membership
    fetcher: Fetcher
    intake: Intake
    settlement: Settlement
    committer: Committer
    lookout: Lookout
    wind_down: WindDown
    pacing: Pacing
    gate: Gate
    until: Until
    commit_interval: float

    def __post_init__(self) -> None:
        self.last_tick = time.monotonic()
        self._next_commit = self._next_upkeep = 0.0
        self._problems = ProblemLog()

    @property
    def problem(self) -> str | None:
        forwarder = self.settlement.forwarder
        parts = (self.lookout, self.membership, forwarder, self.committer, self.fetcher)
        return next((part.problem for part in parts if part.problem), None)

    def run(self) -> None:
        """Until the gate closes or the run's end is reached. Raises what stopped it early."""
        self.membership.join()
        try:
            while not (self.gate.closed or self._stopper() or self._is_over()):
                self._turn()
        finally:
            uncommitted = self._leave()
        if stopper := self._stopper() or uncommitted:
            raise stopper

    def _turn(self) -> None:
        attention = self.wind_down.attention
        attention.clear()
        polled = self.fetcher.fetch(0 if self.fetcher.has_backlog else self._patience())
        if not polled or (self.fetcher.has_backlog and self.intake.queued >= _ENOUGH_QUEUED):
            attention.wait(BUSY_POLL)
        self.settlement.collect()
        # With the breaker open, retries that can never pass must not be the only probes.
        self.intake.release_due(first=not self.gate.tripped)

        now = self.last_tick = time.monotonic()
        partitions = self.membership.partitions.values()
        if ready := self.pacing.ready_to_commit():
            if not self.committer.commit_now(self.consumer, {job.feed for job in ready}):
                self.pacing.committed(ready)
        elif now >= self._next_commit or (self.until.drained and self._has_caught_up()):
            self._next_commit = now + (self.commit_interval or _UPKEEP_INTERVAL)
            self.committer.commit_soon(self.consumer, partitions)
        if now >= self._next_upkeep:
            self._next_upkeep = now + _UPKEEP_INTERVAL
            self.fetcher.measure_lag()
            self._problems.see(self.problem)

    def _patience(self) -> float:
        """Nothing can wake a poll, so it is short while there are results to wait for."""
        retries = self.intake.retries
        if self._in_flight() > len(retries) and not self.gate.paused:
            patience = BUSY_POLL if self.commit_interval else HURRIED_POLL
        else:
            patience = BUSY_POLL if self.until.drained and not retries else IDLE_POLL
        if self.intake.budget != 0 and (due := retries.next_due) is not None:
            patience = min(patience, max(due - now_ms(), 1) / 1000)
        return patience

    def _has_caught_up(self) -> bool:
        return not (self.fetcher.has_backlog or self._in_flight())

    def _in_flight(self) -> int:
        return sum(len(partition.tracker) for partition in self.membership.partitions.values())

    def _is_over(self) -> bool:
        if self.lookout.drained and self.membership.joined:
            return True
        # A run of a set size leaves the retries that are not due to the next one.
        waiting, partitions = len(self.intake.retries), self.membership.partitions.values()
        has_read_all = self.until.once and waiting and all(p.at_end for p in partitions)
        return bool(self.intake.budget == 0 or has_read_all) and self._in_flight() == waiting

    def _stopper(self) -> BaseException | None:
        denied = self.committer.denied
        return (
            self.settlement.stopper
            or self.lookout.stopper
            or self.membership.stopper
            or self.fetcher.stopper
            or (cluster_error(denied, "commit") if denied else None)
        )

    def _leave(self) -> StoppedPartway | None:
        self.gate.close()
        self.fetcher.closed = True
        partitions = self.membership.partitions
        cut_short = self.wind_down(list(partitions.values()), True, self._keep_polling)
        self.gate.abandon()  # before the commit, which a lost cluster can hold up
        if error := self.membership.release(list(partitions.values())):
            return StoppedPartway(f"the last commit failed, so records will repeat: {error.str()}")
        return cut_short

    def _keep_polling(self, seconds: float) -> None:
        self.fetcher.fetch(seconds)
        self.last_tick = time.monotonic()
