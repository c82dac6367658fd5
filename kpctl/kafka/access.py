"""Ask what this user may do, without doing it. None means that the cluster would not say."""

from concurrent.futures import Future
from typing import Any

from confluent_kafka import KafkaError, KafkaException, TopicCollection
from confluent_kafka.admin import NewTopic

from kpctl.kafka.admin import Admin
from kpctl.kafka.cluster import Cluster
from kpctl.kafka.failures import DENIED, cluster_error
from kpctl.kafka.groups import descriptions

_LONGEST_TIMEOUT = 2**31 - 1


def topic_operations(admin: Admin, topic: str) -> set[str] | None:
    """Names as in Kafka's documents, such as `Read` and `DescribeConfigs`."""
    if not admin.has_controller:
        return None
    asked = admin.client.describe_topics(
        TopicCollection([topic]),
        include_authorized_operations=True,
        request_timeout=admin.advisory_timeout,
    )
    return _operations(asked[topic])


def group_operations(admin: Admin, group: str) -> set[str] | None:
    answer = descriptions(admin, [group], include_authorized_operations=True).get(group)
    return _operations(answer) if answer else None


def may_create(admin: Admin, topic: str) -> bool | None:
    if not admin.has_controller:
        return None
    asked = admin.client.create_topics(
        [NewTopic(topic, 1, -1)], validate_only=True, request_timeout=admin.advisory_timeout
    )
    if (failure := asked[topic].exception()) is None:
        return True
    return False if failure.args[0].code() in {*DENIED, KafkaError.POLICY_VIOLATION} else None


def try_transactions(cluster: Cluster, transactional_id: str) -> None:
    """Raises `ClusterError` unless transactions would start. It may fence the id's holder.

    It asks for a timeout that brokers reject after checking access, so that none keeps the id.
    """
    asking = {"transactional.id": transactional_id, "transaction.timeout.ms": _LONGEST_TIMEOUT}
    producer = cluster.producer(defaults={"retry.backoff.ms": 10}, fixed=asking)
    try:
        producer.init_transactions(cluster.timeout)
    except KafkaException as failure:
        if failure.args[0].code() != KafkaError.INVALID_TRANSACTION_TIMEOUT:
            raise cluster_error(failure.args[0], "start transactions") from None


def _operations(answer: Future[Any]) -> set[str] | None:
    if failure := answer.exception():
        return set() if failure.args[0].code() in DENIED else None
    allowed = answer.result().authorized_operations
    return {op.name.title().replace("_", "") for op in allowed} if allowed else None
