"""The first contact with a cluster, which is where a wrong address or password shows."""

import time

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import AdminClient, ClusterMetadata

from kpctl.errors import ClusterError
from kpctl.kafka.cluster import Cluster

_HOPELESS = frozenset({KafkaError._AUTHENTICATION, KafkaError._SSL})
# Asking for one topic keeps the answer small on a cluster with thousands.
_ANY_TOPIC = "__consumer_offsets"


def connect(cluster: Cluster) -> tuple[AdminClient, ClusterMetadata]:
    """Raises `ClusterError` with the client's own reason, at once where waiting cannot help."""
    errors: list[KafkaError] = []

    def remember(error: KafkaError) -> None:
        if error.code() != KafkaError._ALL_BROKERS_DOWN:
            errors[:] = [error]

    client = cluster.admin_client(fixed={"error_cb": remember})
    deadline = time.monotonic() + cluster.timeout
    patience = 0.5
    while True:
        try:
            wait = min(patience, max(deadline - time.monotonic(), 0.05))
            return client, client.list_topics(_ANY_TOPIC, timeout=wait)
        except KafkaException as failure:
            client.poll(0)
            error = errors[0] if errors else failure.args[0]
        if error.code() in _HOPELESS or time.monotonic() >= deadline:
            raise ClusterError(f"cannot connect to {cluster.bootstrap}: {error.str()}")
        patience *= 2
