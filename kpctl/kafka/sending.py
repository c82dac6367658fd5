"""A Kafka producer whose deliveries are futures that resolve by themselves."""

import threading
import time
from collections.abc import Generator
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, NamedTuple

from kpctl.errors import ClusterError, UsageError
from kpctl.kafka.client import KafkaError, KafkaException
from kpctl.kafka.cluster import Cluster
from kpctl.kafka.failures import TOO_LARGE, cluster_error
from kpctl.sends import send_observers
from kpctl.text import plural

_LEAST_PATIENCE = 30.0
"""Seconds for a delivery: long enough to see a new leader elected."""


class Receipt(NamedTuple):
    topic: str
    partition: int
    offset: int


class Failures:
    """The failed deliveries that nobody has been told of."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._first: ClusterError | None = None
        self._count = 0

    def add(self, failure: ClusterError) -> None:
        with self._lock:
            self._first = self._first or failure
            self._count += 1

    def check(self) -> None:
        """Raises them as one error, once."""
        with self._lock:
            first, count = self._first, self._count
            self._first, self._count = None, 0
        if first:
            raise type(first)(f"{plural(count, 'record')} not acknowledged: {first}")


class Delivery(Future[Receipt]):
    """Wait with `result()` or `await`. Either raises `ClusterError` unless it was acknowledged."""

    def __init__(self, topic: str, failures: Failures | None) -> None:
        super().__init__()
        self._topic, self._failures = topic, failures
        self._began = time.monotonic()

    def cancel(self) -> bool:
        """A record cannot be called back."""
        return False

    def __await__(self) -> Generator[Any, None, Receipt]:
        import asyncio

        return asyncio.wrap_future(self).__await__()

    def _report(self, error: KafkaError | None, message: Any) -> None:
        for observer in send_observers:
            with suppress(Exception):  # a broken metric must not strand the sender
                observer(self._topic, time.monotonic() - self._began, error is None)
        if error is None:
            self.set_result(Receipt(self._topic, message.partition(), message.offset()))
            return
        failure = cluster_error(error, f"send to {self._topic}")
        if error.code() in TOO_LARGE:
            failure = ClusterError(f"{failure}; raise the topic's max.message.bytes")
        if self._failures is not None:
            self._failures.add(failure)
        self.set_exception(failure)


class Sender:
    """Safe to share between threads. Its own thread serves the delivery reports."""

    def __init__(self, cluster: Cluster, batch_bytes: int) -> None:
        patience = max(cluster.timeout, _LEAST_PATIENCE)
        self._client = cluster.producer(
            defaults={
                "batch.size": batch_bytes,
                "linger.ms": 0,  # a handler's record waits for what it sent
                "message.timeout.ms": int(patience * 1000),
                "queue.buffering.max.kbytes": 131_072,
                "queue.buffering.max.messages": 20_000,
            }
        )
        self._lock = threading.Lock()
        self._closing = self._closed = False
        self._poller = threading.Thread(target=self._poll, name="kpctl-producer", daemon=True)
        self._poller.start()

    def send(self, delivery: Delivery, **fields: Any) -> None:
        """Takes the client's own keywords, and waits while its queue is full."""
        while True:
            try:
                with self._lock:
                    if self._closing:
                        raise UsageError("the producer is closed")
                    self._client.produce(delivery._topic, on_delivery=delivery._report, **fields)
            except BufferError:
                time.sleep(0.005)
                continue
            except KafkaException as error:
                delivery._report(error.args[0], None)
            return

    def flush(self) -> None:
        while self._client.flush(0.1):
            pass

    def close(self) -> None:
        with self._lock:
            self._closing = True
        try:
            self.flush()
        finally:
            self._closed = True
            self._poller.join()
            self._client.close()

    def _poll(self) -> None:
        while not self._closed:
            # A fatal error fails every delivery too, which is how senders learn of it.
            with suppress(KafkaException):
                self._client.poll(0.05)
