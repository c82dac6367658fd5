"""The in-memory cluster inside librdkafka, which the demo runs on."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from confluent_kafka import Producer


@contextmanager
def built_in_cluster(topics: Iterable[str]) -> Iterator[str]:
    """Gives its address, on loopback. It has no controller, so `topics` are all it will have."""
    with Producer({"test.mock.num.brokers": 1, "log_level": 0}) as host:
        for topic in topics:
            host.list_topics(topic, timeout=10)  # asking is what creates it
        (broker,) = host.list_topics(timeout=10).brokers.values()
        yield f"{broker.host}:{broker.port}"
