"""Poll the consumer, within backpressure, and sort what it returns."""

import time
from collections.abc import Callable, Sequence
from itertools import compress, count, groupby
from typing import Any

from kpctl.errors import ClusterError
from kpctl.garbage import Sweeper
from kpctl.kafka.client import Consumer, KafkaError, Message, TopicPartition
from kpctl.kafka.failures import DENIED, MISSING, cluster_error
from kpctl.pipeline.backpressure import Backpressure
from kpctl.pipeline.intake import Intake
from kpctl.pipeline.membership import Membership
from kpctl.pipeline.partition import Partition, Place
from kpctl.telemetry.logs import get_logger

_UNREADABLE = frozenset(
    {KafkaError._BAD_COMPRESSION, KafkaError._NOT_IMPLEMENTED, KafkaError._FATAL}
)


class Fetcher:
    """Runs on the polling thread. Once `closed`, it polls only to stay in the group."""

    def __init__(
        self,
        consumer: Consumer,
        membership: Membership,
        intake: Intake,
        backpressure: Backpressure,
        on_missing_topic: Callable[[], None],
    ) -> None:
        self.closed = False
        self.has_backlog = False
        """The last poll got all that it asked for, so the next need not wait."""
        self.problem: str | None = None
        self.stopper: ClusterError | None = None
        self._consumer, self._membership, self._intake = consumer, membership, intake
        self._backpressure, self._on_missing_topic = backpressure, on_missing_topic
        self._sweeper = Sweeper()

    def fetch(self, patience: float) -> bool:
        """Returns False, without polling, when the handlers should first catch up."""
        budget = self._intake.budget
        if self.closed or budget == 0:
            self.closed, self.has_backlog = True, False
            self._sort(self._poll(patience))
            return True
        pause, resume, most = self._backpressure.advise(
            self._membership.partitions, time.monotonic()
        )
        if pause:
            self._consumer.pause(_listed(pause))
        if resume:
            self._consumer.resume(_listed(resume))
        if not most:
            return False
        most = most if budget is None else min(most, budget)
        if not self.has_backlog:
            # `consume` waits for a full batch, so a lone record comes sooner this way. It is
            # registered at once, since the next call can run a revoke.
            first = self._poll(patience)
            self._sort(first)
            most -= 1
            if not (first and most):
                return True
        messages = self._consumer.consume(most, 0)
        self.has_backlog = len(messages) == most
        self._sort(messages)
        return True

    def measure_lag(self) -> None:
        for partition in self._membership.partitions.values():
            end = self._cached_bounds(partition)[1]
            partition.end = end if end >= 0 else None

    def _poll(self, patience: float) -> list[Any]:
        message = self._consumer.poll(patience)
        return [] if message is None else [message]

    def _sort(self, messages: Sequence[Any]) -> None:
        # These loops run in C, and Python only for each event and each stretch of one partition.
        start = 0
        for index in compress(count(), map(Message.error, messages)):
            self._sort_records(messages[start:index])
            self._event(messages[index])
            start = index + 1
        self._sort_records(messages[start:])

    def _sort_records(self, messages: Sequence[Any]) -> None:
        for topic, of_topic in groupby(messages, Message.topic):
            for number, records in groupby(of_topic, Message.partition):
                self._records((topic, number), list(records))  # type: ignore[arg-type]

    def _records(self, place: Place, records: list[Any]) -> None:
        if not (partition := self._membership.partitions.get(place)):
            return
        if self.closed:
            self._consumer.pause(_listed([place]))
            return
        first, expected = records[0].offset(), partition.tracker.next_offset
        if expected is not None and first != expected:
            partition = self._jumped(partition, expected, first)
        partition.at_end = False
        size = self._intake.accept(partition, records)
        self._backpressure.saw(place, len(records), size)
        self._sweeper.saw(size)
        self.problem = None

    def _event(self, event: Any) -> None:
        error = event.error()
        code = error.code()
        if code == KafkaError._PARTITION_EOF:
            partition = self._membership.partitions.get((event.topic(), event.partition()))
            if partition and not self.closed:
                expected = partition.tracker.next_offset
                if expected is not None and event.offset() != expected:
                    partition = self._jumped(partition, expected, event.offset())
                partition.tracker.reach(event.offset())
                partition.at_end = True
                self.problem = None
        elif code in MISSING:
            self._on_missing_topic()
        elif error.fatal() or code in DENIED or code in _UNREADABLE:
            self.stopper = self.stopper or cluster_error(error, f"consume {event.topic() or ''}")
        elif self.problem != error.str():
            self.problem = error.str()
            get_logger().warning("poll failed, trying again", error=error.str())

    def _jumped(self, partition: Partition, expected: int, found: int) -> Partition:
        """Most jumps are transaction markers and compaction, which need no word."""
        where = {"topic": partition.topic.name, "partition": partition.number}
        if found < expected:
            get_logger().warning("the log went back", **where, expected=expected, found=found)
            return self._membership.start_over(partition)
        if (start := min(self._cached_bounds(partition)[0], found)) > expected:
            get_logger().error(
                "records were deleted before they were read",
                **where,
                first_offset=expected,
                last_offset=start - 1,
            )
        return partition

    def _cached_bounds(self, partition: Partition) -> tuple[int, int]:
        return self._consumer.get_watermark_offsets(TopicPartition(*partition.place), cached=True)


def _listed(places: list[Place]) -> list[TopicPartition]:
    return [TopicPartition(*place) for place in places]
