"""Read a group's commits through a consumer that never joins it.

The admin client has a call for this, but librdkafka 2.16 crashes the process when a broker
answers it with NOT_COORDINATOR, as one does while a coordinator starts or moves.
"""

import threading
import time

from confluent_kafka import Consumer, KafkaException, TopicPartition

from kpctl.kafka.cluster import Cluster
from kpctl.kafka.failures import FINAL, MISSING, cluster_error


class Onlookers:
    """Keeps one consumer for each group. Safe to share between threads."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._lock = threading.Lock()
        self._consumers: dict[str, Consumer] = {}

    def committed(self, group: str, partitions: list[TopicPartition]) -> list[TopicPartition]:
        """Asks again through a failover, until the cluster's timeout."""
        deadline = time.monotonic() + self._cluster.timeout
        with self._lock:
            consumer = self._consumer(group)
            # Short at first: a denied group is only reported as an event, between two tries.
            patience = 0.5
            while True:
                try:
                    return _ask(consumer, partitions, patience)
                except KafkaException as failure:
                    error = failure.args[0]
                if error.code() in FINAL or time.monotonic() > deadline:
                    raise cluster_error(error, f"read the offsets of group {group}")
                time.sleep(0.05)
                patience = max(min(patience * 2, deadline - time.monotonic()), 0.1)

    def close(self) -> None:
        """Does not wait for a call that is under way: its consumer goes with this object."""
        if self._lock.acquire(blocking=False):
            while self._consumers:
                self._consumers.popitem()[1].close()
            self._lock.release()

    def _consumer(self, group: str) -> Consumer:
        if group not in self._consumers:
            self._consumers[group] = self._cluster.reader(fixed={"group.id": group})
        return self._consumers[group]


def _ask(
    consumer: Consumer, partitions: list[TopicPartition], patience: float
) -> list[TopicPartition]:
    while (event := consumer.poll(0)) is not None:
        if (error := event.error()) and error.code() in FINAL:
            raise KafkaException(error)
    found = consumer.committed(partitions, patience)
    for at in found:
        if at.error and at.error.code() not in MISSING:
            raise KafkaException(at.error)
    return found
