"""Topics and their offsets."""

import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, Self, TypeVar

from confluent_kafka import (
    OFFSET_INVALID,
    IsolationLevel,
    KafkaError,
    KafkaException,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import ConfigResource, NewTopic, OffsetSpec, ResourceType

from kpctl.errors import ClusterError, MissingTopic, UsageError
from kpctl.kafka.cluster import Cluster
from kpctl.kafka.connection import connect
from kpctl.kafka.failures import FINAL, MISSING, cluster_error
from kpctl.kafka.names import check_topic_name
from kpctl.kafka.onlookers import Onlookers
from kpctl.suggest import did_you_mean

T = TypeVar("T")

ADVISORY_TIMEOUT = 3.0
_FIRST_PATIENCE = 3.0
_NO_TOPIC_ID = "AAAAAAAAAAAAAAAAAAAAAA"


@dataclass(frozen=True)
class Topic:
    name: str
    partitions: int
    id: str | None
    """Changes when the topic is recreated. None where the broker gives none."""
    cluster_id: str | None = None

    @property
    def identity(self) -> str:
        """Tells a recreated topic from its namesake, and both from a mirror's copy."""
        return f"{self.id or ''}@{self.cluster_id or ''}"


class Admin:
    """Every method blocks, and raises `ClusterError` when the cluster does not answer in time.

    An advisory method returns None instead: locked-down clusters refuse those calls.
    """

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.client, metadata = connect(cluster)
        self.onlookers = Onlookers(cluster)
        self._cluster_id = metadata.cluster_id
        # Without a controller, the calls that need one hang until they time out.
        self.has_controller = metadata.controller_id in metadata.brokers

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.onlookers.close()
        self.client.__exit__(None, None, None)

    def topics(self) -> dict[str, int]:
        """The partition count of every topic that this user may see."""
        return {name: len(found.partitions) for name, found in self._metadata(None).items()}

    def find(self, name: str) -> Topic | None:
        check_topic_name(name)
        try:
            return self._describe(name)
        except MissingTopic:
            return None

    def describe(self, name: str) -> Topic:
        """Raises `MissingTopic`, with a suggestion for a near miss."""
        if topic := self.find(name):
            return topic
        hint = did_you_mean(name, self.topics())
        raise MissingTopic(f"topic {name} does not exist on {self.cluster.bootstrap}{hint}")

    def config(self, topic: str) -> dict[str, str] | None:
        """Advisory: the topic's settings."""
        if not self.has_controller:
            return None
        resource = ConfigResource(ResourceType.TOPIC, topic)
        asked = self.client.describe_configs([resource], request_timeout=self.advisory_timeout)
        try:
            return {name: entry.value for name, entry in asked[resource].result().items()}
        except KafkaException:
            return None

    def create(self, name: str, partitions: int, config: Mapping[str, str]) -> Topic:
        """Create the topic, unless someone just did, and wait until it can be used."""
        check_topic_name(name)
        if not self.has_controller:
            raise ClusterError(f"cannot create topic {name}: the cluster has no controller")
        new = NewTopic(name, num_partitions=partitions, replication_factor=-1, config=dict(config))
        try:
            self.client.create_topics([new], request_timeout=self.cluster.timeout)[name].result()
        except KafkaException as error:
            if error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                raise cluster_error(error.args[0], f"create topic {name}") from None
        deadline = time.monotonic() + self.cluster.timeout
        while (topic := self.find(name)) is None:
            if time.monotonic() > deadline:
                raise ClusterError(f"topic {name} was created but has not appeared; try again")
            time.sleep(0.02)
        self.offsets(topic, "end")
        return topic

    def offsets(self, topic: Topic, at: Literal["start", "end", "stable"] | int) -> dict[int, int]:
        """An offset for each partition.

        `end` counts open transactions and `stable` stops before them. A number is a time in epoch
        milliseconds, and gives the first offset stamped then or later, or -1 for none.
        """
        if isinstance(at, int):
            spec = OffsetSpec.for_timestamp(at)
        else:
            spec = OffsetSpec.earliest() if at == "start" else OffsetSpec.latest()
        level = IsolationLevel.READ_COMMITTED if at == "stable" else IsolationLevel.READ_UNCOMMITTED
        request = {TopicPartition(topic.name, number): spec for number in range(topic.partitions)}

        def ask(request_timeout: float) -> dict[int, int]:
            asked = self.client.list_offsets(
                request, isolation_level=level, request_timeout=request_timeout
            )
            found = {where.partition: future.result().offset for where, future in asked.items()}
            # For a leader that did not answer the client reports no error, only this offset,
            # which would pass for an empty partition.
            if OFFSET_INVALID in found.values():
                raise KafkaException(KafkaError(KafkaError._TIMED_OUT, "a leader does not answer"))
            return found

        # A new partition is unknown to its leader for a moment.
        return self._insist(ask, topic.name, f"read the offsets of {topic.name}", FINAL - MISSING)

    def newest_timestamps(self, topic: Topic) -> dict[int, int]:
        """Advisory: the highest timestamp in each partition for which the broker gives one."""
        spec = OffsetSpec.max_timestamp()
        request = {TopicPartition(topic.name, number): spec for number in range(topic.partitions)}
        asked = self.client.list_offsets(request, request_timeout=self.advisory_timeout)
        found = {at.partition: f.result().timestamp for at, f in asked.items() if not f.exception()}
        return {number: timestamp for number, timestamp in found.items() if timestamp >= 0}

    def delete_before(self, topic: str, cuts: Mapping[int, int]) -> None:
        """Delete each partition's records below its offset. This cannot be undone."""
        if any(offset < 0 for offset in cuts.values()):
            raise UsageError("a negative offset would delete a whole partition")
        request = [TopicPartition(topic, number, offset) for number, offset in cuts.items()]

        def ask(request_timeout: float) -> None:
            asked = self.client.delete_records(request, request_timeout=request_timeout)
            for future in asked.values():
                future.result()

        self._insist(ask, topic, f"delete records of {topic}")

    def _insist(
        self, ask: Callable[[float], T], topic: str, doing: str, final: frozenset[int] = FINAL
    ) -> T:
        """Repeats a request about `topic` until the timeout: a failover fails it for a moment."""
        began = time.monotonic()
        while True:
            waited = time.monotonic() - began
            # The client waits on a dead broker for as long as it is let, so patience starts short.
            patience = max(min(_FIRST_PATIENCE + 2 * waited, self.cluster.timeout - waited), 0.1)
            try:
                return ask(patience)
            except KafkaException as failure:
                error = failure.args[0]
            if error.code() in final or time.monotonic() - began > self.cluster.timeout:
                raise cluster_error(error, doing)
            time.sleep(0.05)
            # The client would keep a dead broker's address, or a lagging one's "no such topic".
            with suppress(KafkaException):
                self.client.list_topics(topic, timeout=self.advisory_timeout)

    @property
    def advisory_timeout(self) -> float:
        return min(ADVISORY_TIMEOUT, self.cluster.timeout)

    def _describe(self, name: str) -> Topic:
        doing = f"describe topic {name}"
        if not self.has_controller:
            found = self._metadata(name)[name]
            if found.error:
                raise cluster_error(found.error, doing)
            return Topic(name, len(found.partitions), None)
        describe = partial(self.client.describe_topics, TopicCollection([name]))
        found = self._insist(
            lambda wait: describe(request_timeout=wait)[name].result(), name, doing
        )
        topic_id = None if str(found.topic_id) == _NO_TOPIC_ID else str(found.topic_id)
        return Topic(name, len(found.partitions), topic_id, self._cluster_id)

    def _metadata(self, topic: str | None) -> dict[str, Any]:
        try:
            return dict(self.client.list_topics(topic, timeout=self.cluster.timeout).topics)
        except KafkaException as error:
            raise cluster_error(error.args[0], f"reach {self.cluster.bootstrap}") from None
