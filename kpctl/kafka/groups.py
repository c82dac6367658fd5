"""What consumer groups have committed, read without joining them."""

from collections.abc import Mapping
from concurrent.futures import Future, wait
from dataclasses import dataclass
from typing import Any

from confluent_kafka import (
    ConsumerGroupState,
    ConsumerGroupTopicPartitions,
    KafkaError,
    KafkaException,
    TopicPartition,
)

from kpctl.kafka.admin import Admin, Topic

_MOST_GROUPS = 5000  # Kafka can only be asked group by group
# librdkafka 2.16 aborts the process when a request times out while its coordinator is being found.
# So the client gets a timeout that does not come, and `_in_time` stops waiting instead.
_NEVER = 3600.0


def committed_offsets(admin: Admin, group: str, topic: Topic) -> dict[int, int]:
    """The group's position in each partition where it has one. Raises `ClusterError`."""
    return {at.partition: at.offset for at in read_commits(admin, group, topic)}


def read_commits(admin: Admin, group: str, topic: Topic) -> list[TopicPartition]:
    """The same, with each commit's metadata."""
    partitions = [TopicPartition(topic.name, number) for number in range(topic.partitions)]
    return [at for at in admin.onlookers.committed(group, partitions) if at.offset >= 0]


@dataclass(frozen=True)
class Group:
    exists: bool
    members: int = 0
    assigned: frozenset[str] = frozenset()
    """The topics that its members are reading now."""


def descriptions(admin: Admin, groups: list[str], **options: bool) -> dict[str, Future[Any]]:
    """Advisory: the finished answers. Leaves out groups that do not answer in time."""
    if not (admin.has_controller and groups):
        return {}
    asked = admin.client.describe_consumer_groups(groups, request_timeout=_NEVER, **options)
    return _in_time(admin, asked)


def _in_time(admin: Admin, asked: Mapping[str, Future[Any]]) -> dict[str, Future[Any]]:
    done, _ = wait(asked.values(), admin.advisory_timeout)
    return {group: future for group, future in asked.items() if future in done}


def describe_group(admin: Admin, name: str) -> Group | None:
    """Advisory."""
    if not (answer := descriptions(admin, [name]).get(name)):
        return None
    try:
        found = answer.result()
    except KafkaException as error:
        return Group(False) if error.args[0].code() == KafkaError.GROUP_ID_NOT_FOUND else None
    assigned = {at.topic for member in found.members for at in member.assignment.topic_partitions}
    return Group(found.state != ConsumerGroupState.DEAD, len(found.members), frozenset(assigned))


def committed_topics(admin: Admin, groups: list[str]) -> dict[str, set[str]]:
    """Advisory: the topics each group has committed on. Leaves out groups that do not answer."""
    # Only the admin call can ask about every topic, and it crashes on a coordinator that has
    # moved (see `Onlookers`). So it goes only to coordinators that have this moment answered.
    described = descriptions(admin, groups)
    settled = [group for group, future in described.items() if future.exception() is None]
    asked = {
        group: admin.client.list_consumer_group_offsets(
            [ConsumerGroupTopicPartitions(group)], request_timeout=_NEVER
        )[group]
        for group in settled
    }
    return {
        group: {at.topic for at in future.result().topic_partitions if at.offset >= 0}
        for group, future in _in_time(admin, asked).items()
        if future.exception() is None
    }


def readers_by_topic(admin: Admin) -> dict[str, list[str]] | None:
    """Advisory: the groups, of those this user may see, that have committed on each topic."""
    if not admin.has_controller:
        return None
    asked = admin.client.list_consumer_groups(request_timeout=admin.advisory_timeout)
    if asked.exception() or (listed := asked.result()).errors or len(listed.valid) > _MOST_GROUPS:
        return None
    readers: dict[str, list[str]] = {}
    for group, topics in committed_topics(admin, sorted(g.group_id for g in listed.valid)).items():
        for topic in topics:
            readers.setdefault(topic, []).append(group)
    return readers
