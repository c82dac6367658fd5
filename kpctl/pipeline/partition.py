"""One assigned partition, from assignment to revoke. Only the polling thread changes it."""

from kpctl.kafka.admin import Topic
from kpctl.pipeline.job import Feed
from kpctl.pipeline.offsets import OffsetTracker
from kpctl.pipeline.topology import Stream
from kpctl.record import Record

Place = tuple[str, int]


class Partition(Feed):
    """A new assignment makes a new one, so a late result cannot touch its successor's offsets."""

    def __init__(
        self,
        topic: Topic,
        number: int,
        streams: dict[str, Stream],
        tracker: OffsetTracker,
        *,
        group: str,
        code: int,
    ) -> None:
        super().__init__(group, code)
        self.topic, self.number, self.tracker = topic, number, tracker
        self.place: Place = (topic.name, number)
        self.is_retry = topic.name not in streams
        self.streams = {
            name: stream
            for name, stream in streams.items()
            if topic.name in (name, stream.retry_topic)
        }
        """The main topics whose records it holds. A retry topic can serve several."""
        self.stream = next(iter(self.streams.values()))
        self.owned = True
        """Cleared once the last commit is made, or when the assignment is lost."""
        self.settling = 0
        """Jobs whose call is over, waiting for a forward or a hook."""
        self.retries_waiting = 0
        self.at_end = False
        """Nothing is left to fetch, for now."""
        self.end: int | None = None
        self.newest_timestamp: int | None = None

    def stream_of(self, record: Record) -> Stream:
        return self.streams.get(record.topic, self.stream) if self.is_retry else self.stream

    @property
    def lag(self) -> int | None:
        if self.end is None or (fetched := self.tracker.next_offset) is None:
            return None
        return max(self.end - fetched, 0) + len(self.tracker)
