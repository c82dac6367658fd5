"""What consumer groups have committed, read without joining them."""

from confluent_kafka import ConsumerGroupTopicPartitions, TopicPartition

from kpctl.kafka.admin import Admin, Topic, answer


def committed_offsets(admin: Admin, group: str, topic: Topic) -> dict[int, int]:
    """The group's position in each partition where it has one. Raises `ClusterError`."""
    partitions = [TopicPartition(topic.name, number) for number in range(topic.partitions)]
    asked = admin.client.list_consumer_group_offsets(
        [ConsumerGroupTopicPartitions(group, partitions)], request_timeout=admin.cluster.timeout
    )
    found = answer(asked[group], f"read the offsets of group {group}")
    return {at.partition: at.offset for at in found.topic_partitions if at.offset >= 0}
