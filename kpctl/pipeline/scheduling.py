"""What may run next."""

import threading
import time
from collections import deque
from collections.abc import Callable, Collection, Hashable, Sequence
from typing import Any, Protocol

from kpctl.pipeline.job import Feed, Job
from kpctl.record import Record

LaneOf = Callable[[Record], Hashable | None]

LANES: dict[str, LaneOf | None] = {
    "key": lambda record: record.key,
    "partition": lambda record: (record.topic, record.partition),
    "none": None,
}

_LOCK_RETRY = 0.0002


class Taker(Protocol):
    resting: bool

    def wake(self) -> None: ...


class WorkQueue:
    """Hands jobs to workers so that each lane runs in order, on one worker at a time.

    With `batch_wait`, a short run is held back until its first job has waited that long. Without
    `mixed`, a run is of one lane, so that a slow call holds up nothing that could run beside it.
    """

    def __init__(
        self,
        lane_of: LaneOf | None,
        batch_wait: float = 0,
        clock: Callable[[], float] = time.monotonic,
        *,
        mixed: bool = True,
    ) -> None:
        self._mixed = mixed
        self._lane_of = lane_of
        self._batch_wait = batch_wait
        self._clock = clock
        self._lock = threading.Lock()
        self._ready: deque[Job[Any]] = deque()
        # A lane is here while one of its jobs is ready or running. The rest wait behind that one.
        self._behind: dict[Hashable, list[Job[Any]] | None] = {}
        self._runs: dict[Taker, list[Job[Any]]] = {}
        self._idle: dict[Taker, None] = {}
        self.queued = 0
        """Jobs that no worker has taken yet."""
        self._waiting_since = self._last_added = 0.0

    def add(self, jobs: Sequence[Job[Any]], *, first: bool = False) -> None:
        """`first` puts them ahead of the backlog, though never ahead within a lane."""
        with self._lock:
            self.queued += len(jobs)
            self._last_added = self._clock()
            if not self._ready:
                self._waiting_since = self._last_added
            if self._lane_of:
                jobs = self._queue_in_lanes(jobs, self._lane_of)
            if first:
                self._ready.extendleft(reversed(jobs))
            else:
                self._ready.extend(jobs)
            self._wake_one()

    def take(self, taker: Taker, most: int) -> tuple[list[Job[Any]], float | None]:
        """Ends the taker's last run and gives its next.

        With no run, the taker is woken when there is one, or should ask again after the seconds.
        """
        # A thread that blocks on a lock gets it before it gets the GIL, and so blocks the next:
        # once begun, that costs a context switch for every run.
        while not self._lock.acquire(blocking=False):
            time.sleep(_LOCK_RETRY)
        try:
            self._end_run(taker)
            patience = None
            if self._batch_wait and self._ready and self.queued < most:
                patience = self._waiting_since + self._batch_wait - self._clock()
            if not self._ready or (patience is not None and patience > 0):
                self._idle[taker] = None
                return [], patience
            self._idle.pop(taker, None)
            run = self._runs[taker] = self._next_run(most)
            self.queued -= len(run)
            self._waiting_since = self._last_added
            self._wake_one()
            return run, None
        finally:
            self._lock.release()

    def leave(self, taker: Taker) -> None:
        with self._lock:
            self._end_run(taker)
            self._idle.pop(taker, None)

    def is_running(self, feeds: Collection[Feed]) -> bool:
        with self._lock:
            busy = (run for taker, run in self._runs.items() if not taker.resting)
            return any(job.feed in feeds for run in busy for job in run)

    def drop_dead(self) -> None:
        """Forget the jobs of feeds that are no longer live."""
        with self._lock:
            for lane, jobs in self._behind.items():
                self._behind[lane] = jobs and [job for job in jobs if job.feed.live]
            dead = [job for job in self._ready if not job.feed.live]
            self._ready = deque(job for job in self._ready if job.feed.live)
            self._advance_lanes(dead)
            self.queued = len(self._ready) + sum(map(len, filter(None, self._behind.values())))
            self._wake_one()

    def _queue_in_lanes(self, jobs: Sequence[Job[Any]], lane_of: LaneOf) -> list[Job[Any]]:
        """Returns the jobs that have nothing to wait behind."""
        free = []
        behind = self._behind
        for job in jobs:
            lane = job.lane = lane_of(job)
            if lane not in behind:
                free.append(job)
                if lane is not None:
                    behind[lane] = None
            elif waiting := behind[lane]:
                waiting.append(job)
            else:
                behind[lane] = [job]
        return free

    def _next_run(self, most: int) -> list[Job[Any]]:
        ready = self._ready
        if most == 1 or not (self._lane_of or self._mixed):
            return [ready.popleft()]
        if not self._lane_of:
            return list(map(deque.popleft, [ready] * min(most, len(ready))))
        run: list[Job[Any]] = []
        while ready and len(run) < most and (self._mixed or not run):
            run.append(ready.popleft())
            if waiting := self._behind.get(run[-1].lane):
                room = most - len(run)
                run += waiting[:room]
                del waiting[:room]
        return run

    def _end_run(self, taker: Taker) -> None:
        if run := self._runs.pop(taker, None):
            if self._mixed:
                self._advance_lanes(run)
            elif self._lane_of:
                self._advance(run[0].lane)

    def _advance_lanes(self, ended: list[Job[Any]]) -> None:
        if self._lane_of:
            for lane in dict.fromkeys(job.lane for job in ended):
                self._advance(lane)

    def _advance(self, lane: Hashable) -> None:
        if waiting := self._behind.get(lane):
            self._ready.append(waiting.pop(0))
        else:
            self._behind.pop(lane, None)

    def _wake_one(self) -> None:
        """Each woken taker wakes the next while work remains."""
        if self._idle and self._ready:
            self._idle.popitem()[0].wake()
