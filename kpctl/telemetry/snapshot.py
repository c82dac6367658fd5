"""What a running consumer tells its watchers. They pull it, so watching costs a record nothing."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass
class Counts:
    """One main topic's records, since the start. `failed` counts handler calls."""

    handled: int = 0
    failed: int = 0
    omitted: int = 0
    retried: int = 0
    deadlettered: int = 0


@dataclass(frozen=True)
class TopicSnapshot:
    counts: Counts = field(default_factory=Counts)
    lag: int | None = None
    """Unfinished records in this member's partitions. None while unknown."""
    in_flight: int = 0
    retries_waiting: int = 0
    record_timestamp: int | None = None
    """Of the newest record fetched, in epoch milliseconds."""


@dataclass(frozen=True)
class Snapshot:
    group: str
    topics: Mapping[str, TopicSnapshot]
    ready: bool
    """Joined to the group, and not stopping."""
    paused: str | None
    """Why no handler is being called: `signal` or `breaker`."""
    last_tick: float
    """`time.monotonic()` at the loop's latest turn."""
    last_record: float
    """`time.monotonic()` when a record last finished, or the start before the first."""
    problem: str | None = None
    """A fault that is holding work up now, such as every broker being down."""
