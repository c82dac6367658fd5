"""Hold a worker back after each call, for `--commit-interval 0` and `--once`."""

from kpctl.pipeline.gate import Gate
from kpctl.pipeline.job import Job
from kpctl.pipeline.partition import Partition
from kpctl.pipeline.waiters import Waiter


class Pacing:
    def __init__(self, gate: Gate, *, commit_each: bool, once: bool) -> None:
        self.is_needed = commit_each or once
        self._gate, self._once = gate, once
        self._uncommitted: dict[Job[Partition], Waiter] = {}

    async def after_run(self, run: list[Job[Partition]], waiter: Waiter) -> None:
        """On a worker. Returns when the run is committed, or no longer this consumer's."""
        self._uncommitted.update(dict.fromkeys(run, waiter))
        while not self._gate.closed and any(j in self._uncommitted and j.feed.live for j in run):
            await waiter.wait(None)
        for job in run:
            self._uncommitted.pop(job, None)
        if self._once and any(job.feed.live for job in run):
            self._gate.close()

    def ready_to_commit(self) -> list[Job[Partition]]:
        waiting = list(self._uncommitted)
        return [job for job in waiting if job.feed.live and job.position not in job.feed.tracker]

    def committed(self, jobs: list[Job[Partition]]) -> None:
        for job in jobs:
            if waiter := self._uncommitted.pop(job, None):
                waiter.wake()
