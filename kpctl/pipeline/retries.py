"""Retry records wait here until they are due. Backpressure on their partitions bounds them."""

import heapq
from itertools import count

from kpctl.pipeline.job import Job
from kpctl.pipeline.partition import Partition


class RetryHeap:
    def __init__(self) -> None:
        self._heap: list[tuple[int, int, Job[Partition]]] = []
        self._arrivals = count()

    def __len__(self) -> int:
        return len(self._heap)

    def add(self, due: int, job: Job[Partition]) -> None:
        job.feed.retries_waiting += 1
        heapq.heappush(self._heap, (due, next(self._arrivals), job))

    def take_due(self, now: int, most: int | None) -> list[Job[Partition]]:
        due: list[Job[Partition]] = []
        while self._heap and self._heap[0][0] <= now and len(due) != most:
            due.append(job := heapq.heappop(self._heap)[2])
            job.feed.retries_waiting -= 1
        return due

    @property
    def next_due(self) -> int | None:
        return self._heap[0][0] if self._heap else None

    def drop_dead(self) -> None:
        self._heap = [entry for entry in self._heap if entry[2].feed.live]
        heapq.heapify(self._heap)
