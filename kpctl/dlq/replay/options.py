"""How a replay is to be done."""

from dataclasses import dataclass

from kpctl.dlq.replay.transforms import Transform
from kpctl.errors import UsageError
from kpctl.headers import DEFAULT_RETRY_TOPIC
from kpctl.kafka.names import check_topic_name
from kpctl.units import Duration, to_seconds

RETRY = "retry"
CANARY_WAIT = 120.0


@dataclass(frozen=True, kw_only=True)
class ReplayOptions:
    """Making one checks it, and raises `UsageError`."""

    to: str | None = None
    """A topic, or `retry` for the failed group's retry topic. By default, the origin."""
    retry_topic: str = DEFAULT_RETRY_TOPIC
    """As the consumer was given it."""
    all_groups: bool = False
    """Let every kpctl group on the origin handle the copy, not only the one that failed."""
    again: bool = False
    """Also send what was already replayed."""
    force: bool = False
    """Send to a compacted topic, or for a group that does not exist."""
    max_replays: int | None = None
    """Leave open what has already been replayed this many times."""
    refuse_over: int | None = None
    rate: float | None = None
    """Records a second, over all partitions together."""
    canary: int | None = None
    """Send this many first, and go on only when they have been handled."""
    wait: Duration | None = None
    """How long to wait for the group to handle the copies, and the canary."""
    reason: str | None = None
    transform: Transform | None = None
    from_origin: bool = False
    """Send the source record's own bytes where it still exists."""
    transactional: bool = True

    def __post_init__(self) -> None:
        if self.to is not None:
            check_topic_name(self.to)
        check_topic_name(self.retry_topic_of("group", "topic"))
        for name, least in (("max_replays", 0), ("refuse_over", 0), ("canary", 1)):
            if (given := getattr(self, name)) is not None and given < least:
                raise UsageError(f"--{name.replace('_', '-')} must be {least} or more")
        if self.rate is not None and not 0.001 <= self.rate <= 1e9:
            raise UsageError("--rate must be a positive number of records a second")
        if self.all_groups and self.to == RETRY:
            raise UsageError("--to retry reaches one group only, so it cannot take --all-groups")
        _ = self.patience

    @property
    def patience(self) -> float:
        return CANARY_WAIT if self.wait is None else to_seconds(self.wait)

    def retry_topic_of(self, group: str, topic: str) -> str:
        return self.retry_topic.replace("{topic}", topic).replace("{group}", group)
