"""This consumer's place in its group: which partitions it owns, and how it gives them up."""

import time
from collections.abc import Callable, Collection, Iterable
from typing import Any

from kpctl.errors import ClusterError, Denied, MissingTopic
from kpctl.kafka.admin import Admin
from kpctl.kafka.client import Consumer, KafkaError, KafkaException, TopicPartition
from kpctl.kafka.failures import cluster_error
from kpctl.pipeline.breadcrumbs import feed_code
from kpctl.pipeline.commits import Committer
from kpctl.pipeline.gate import Gate
from kpctl.pipeline.note import is_from_predecessor, read_note
from kpctl.pipeline.offsets import OffsetTracker
from kpctl.pipeline.partition import Partition, Place
from kpctl.pipeline.topology import Topology
from kpctl.telemetry.logs import get_logger

_Callback = Callable[[list[TopicPartition]], None]
_RETRY_GAP = 0.1


class Membership:
    """Runs on the polling thread, mostly from inside the consumer's poll.

    `wind_down(partitions, wait)` stops new calls for them, and with `wait` sees the rest finish.
    A topic in `from_latest` is new to the group, and begins at its end.
    """

    def __init__(
        self,
        consumer: Consumer,
        group: str,
        topology: Topology,
        committer: Committer,
        wind_down: Callable[[Collection[Partition], bool], object],
        from_latest: Collection[str],
        admin: Admin,
        gate: Gate,
    ) -> None:
        self.partitions: dict[Place, Partition] = {}
        self.joined = False
        self.problem: str | None = None
        self.stopper: BaseException | None = None
        self._consumer, self._group, self._topology = consumer, group, topology
        self._committer, self._wind_down, self._gate = committer, wind_down, gate
        self._from_latest, self._admin, self._timeout = from_latest, admin, admin.cluster.timeout

    def join(self) -> None:
        self._consumer.subscribe(
            self._topology.consumed,
            on_assign=self._guarded(self._assigned),
            on_revoke=self._guarded(self._revoked),
            on_lost=self._guarded(self._lost),
        )

    def release(self, partitions: Collection[Partition]) -> KafkaError | None:
        """The last commit for partitions that have been wound down."""
        error = self._committer.commit_now(self._consumer, partitions, self._timeout)
        self._forget(partitions)
        return error

    def start_over(self, partition: Partition) -> Partition:
        """For a log that went backwards: what is in flight belongs to one that is gone."""
        self._wind_down([partition], False)
        partition.owned = False
        return self._adopt(partition.place, OffsetTracker())

    def _guarded(self, callback: _Callback) -> Callable[[Any, list[TopicPartition]], None]:
        """An exception must not cross the client, which would skip its half of the rebalance."""

        def guarded(_: Any, places: list[TopicPartition]) -> None:
            try:
                callback(places)
            except Exception as error:
                self.stopper = self.stopper or error

        return guarded

    def _assigned(self, places: list[TopicPartition]) -> None:
        self.joined = True
        if not places or (commits := self._read_commits(places)) is None:
            return
        adopted = [self._adopt((at.topic, at.partition), OffsetTracker()) for at in places]
        get_logger().info("partitions assigned", partitions=_names(adopted))
        try:
            self._resume_from(commits)
        except KafkaException as error:
            self._forget(adopted)
            raise cluster_error(error.args[0], "settle where to begin") from None

    def _read_commits(self, places: list[TopicPartition]) -> list[TopicPartition] | None:
        """None after a stop. Unchecked, an offset could be that of a topic since made again."""
        commits = None
        while commits is None and not self._gate.closed:
            try:
                commits = self._admin.onlookers.committed(self._group, places)
            except (Denied, MissingTopic):
                raise
            except ClusterError as error:
                if self.problem != str(error):
                    get_logger().warning("held up, and trying again", problem=str(error))
                self.problem = str(error)
                time.sleep(_RETRY_GAP)
        self.problem = None
        return commits

    def _resume_from(self, commits: list[TopicPartition]) -> None:
        moved = []
        for commit in commits:
            partition = self.partitions[commit.topic, commit.partition]
            topic = partition.topic
            if is_from_predecessor(commit.metadata, topic.identity, commit.offset):
                get_logger().warning("the topic was made again", partitions=_names([partition]))
                partition.tracker = OffsetTracker(0)
                moved.append(partition)
            elif commit.offset >= 0:
                finished = read_note(commit.metadata, topic.identity, commit.offset)
                partition.tracker = OffsetTracker(commit.offset, finished)
            elif topic.name in self._from_latest and partition.number < topic.partitions:
                _, end = self._consumer.get_watermark_offsets(commit, self._timeout)
                partition.tracker = OffsetTracker(end)
                moved.append(partition)
        if error := self._committer.commit_now(self._consumer, moved, self._timeout):
            raise KafkaException(error)

    def _revoked(self, places: list[TopicPartition]) -> None:
        if partitions := self._find(places):
            self._wind_down(partitions, True)
            if error := self.release(partitions):
                get_logger().warning("finished records may repeat", error=error.str())
            get_logger().info("partitions revoked", partitions=_names(partitions))

    def _lost(self, places: list[TopicPartition]) -> None:
        self.joined = False
        if partitions := self._find(places):
            self._forget(partitions)
            self._wind_down(partitions, False)
            get_logger().warning("partitions lost", partitions=_names(partitions))

    def _adopt(self, place: Place, tracker: OffsetTracker) -> Partition:
        name, number = place
        topology = self._topology
        code = feed_code(topology.consumed.index(name), number)
        partition = self.partitions[place] = Partition(
            topology.topics[name], number, topology.streams, tracker, group=self._group, code=code
        )
        return partition

    def _forget(self, partitions: Iterable[Partition]) -> None:
        for partition in partitions:
            partition.owned = False
            self.partitions.pop(partition.place, None)

    def _find(self, places: list[TopicPartition]) -> list[Partition]:
        found = (self.partitions.get((place.topic, place.partition)) for place in places)
        return [partition for partition in found if partition]


def _names(partitions: Iterable[Partition]) -> dict[str, list[int]]:
    numbers: dict[str, list[int]] = {}
    for partition in partitions:
        numbers.setdefault(partition.topic.name, []).append(partition.number)
    return numbers
