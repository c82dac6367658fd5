"""Bound the records and bytes in flight, partition by partition."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from kpctl.pipeline.partition import Partition, Place

TOTAL_BYTES = 64 << 20
PARTITION_RECORDS = 10_000
RECORD_OVERHEAD = 600
LARGEST_FETCH = 2000
LOW_WATER = 0.75
PATIENCE = 0.1
"""Pausing throws away what the client prefetched, so first give the handlers this long."""

_CONGESTED_FOR = 1.0


class Advice(NamedTuple):
    pause: list[Place]
    resume: list[Place]
    fetch: int
    """How many records to ask for. With 0, wait for the handlers."""


class Backpressure:
    """`fewest` records fit in any partition, whatever they weigh, so that a batch can fill."""

    def __init__(self, fewest: int = 1) -> None:
        self._fewest = fewest
        self._paused: set[Place] = set()
        self._grown: set[Place] = set()
        """Only these can have become full, so the rest need no look."""
        self._full_since: float | None = None
        self._congested_until = -math.inf
        self._record_weight: float = TOTAL_BYTES / 100

    def saw(self, place: Place, records: int, size: int) -> None:
        self._grown.add(place)
        self._record_weight = RECORD_OVERHEAD + size / records

    def advise(self, partitions: Mapping[Place, Partition], now: float) -> Advice:
        share = TOTAL_BYTES / max(len(partitions), 1)
        full, resume = [], []
        for place in filter(partitions.__contains__, self._grown | self._paused):
            partition = partitions[place]
            # A pause outlives a revoke, so this also resumes a partition that is assigned again.
            if place in self._paused:
                if self._load(partition, share) <= LOW_WATER:
                    resume.append(place)
            elif self._load(partition, share) >= 1:
                full.append(place)
        self._paused.difference_update(resume)
        self._grown = set(full)

        if not full:
            self._full_since = None
        elif now >= self._congested_until:
            if self._full_since is None:
                self._full_since = now
            if now - self._full_since < PATIENCE:
                return Advice([], resume, 0)
            # The handlers are slow, so waiting on each partition in turn would only idle them.
            self._congested_until = now + _CONGESTED_FOR
            self._full_since = None
        self._paused.update(full)
        fetch = min(math.ceil(share / self._record_weight), LARGEST_FETCH)
        return Advice(full, resume, fetch)

    def _load(self, partition: Partition, share: float) -> float:
        """1 is the high water mark."""
        if not (records := len(partition.tracker)):
            return 0
        weight = partition.tracker.held_bytes + records * RECORD_OVERHEAD
        return min(max(weight / share, records / PARTITION_RECORDS), records / self._fewest)
