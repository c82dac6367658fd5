"""A Kafka producer that reports each delivery without being asked."""

import threading
import time
from collections.abc import Callable, Generator
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, NamedTuple

from kpctl.errors import ClusterError, UsageError
from kpctl.headers import Header
from kpctl.kafka.admin import Admin
from kpctl.kafka.client import KafkaError, KafkaException
from kpctl.kafka.cluster import Cluster
from kpctl.kafka.failures import TOO_LARGE, cluster_error
from kpctl.kafka.partitioner import ANY_PARTITION
from kpctl.kafka.sizes import fitting_batch_bytes
from kpctl.sends import send_observers
from kpctl.text import plural

_LEAST_PATIENCE = 30.0
"""Seconds for a delivery: long enough to see a new leader elected."""
_WATCHING = threading.Lock()
_Outcome = tuple[str, int, int] | ClusterError
"""A receipt's fields, which are much cheaper to keep than a `Receipt` is to make."""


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
    """Wait with `result()` or `await`. Either raises `ClusterError` unless it was acknowledged.

    A future's own state costs more than sending the record, and most deliveries are never looked
    at. So it is made when `Future` first reaches for it: see `__getattr__`.
    """

    _outcome: _Outcome | None = None
    _watched = False

    def __init__(self, topic: str, failures: Failures | None) -> None:
        self._topic, self._failures = topic, failures
        self._began = time.monotonic()

    def __getattr__(self, name: str) -> Any:
        with _WATCHING:
            if not self._watched:
                # Built apart, so that no other thread sees half of it.
                future: Future[Receipt] = Future()
                if self._outcome:
                    _settle(future, self._outcome)
                vars(self).update(vars(future), _watched=True)
        return super().__getattribute__(name)

    def result(self, timeout: float | None = None) -> Receipt:
        outcome = self._outcome
        return Receipt(*outcome) if isinstance(outcome, tuple) else super().result(timeout)

    def cancel(self) -> bool:
        """A record cannot be called back."""
        return False

    def __await__(self) -> Generator[Any, None, Receipt]:
        import asyncio

        if not self._outcome:
            yield from asyncio.wrap_future(self).__await__()
        return self.result()

    def report(self, error: KafkaError | None, message: Any) -> None:
        for observer in send_observers:
            with suppress(Exception):  # a broken metric must not strand the sender
                observer(self._topic, time.monotonic() - self._began, error is None)
        outcome: _Outcome
        if error is None:
            outcome = (self._topic, message.partition(), message.offset())
        else:
            outcome = delivery_error(error, self._topic)
            if self._failures is not None:
                self._failures.add(outcome)
        with _WATCHING:
            self._outcome, watched = outcome, self._watched
        if watched:
            _settle(self, outcome)


def _settle(future: Future[Receipt], outcome: _Outcome) -> None:
    if isinstance(outcome, tuple):
        future.set_result(Receipt(*outcome))
    else:
        future.set_exception(outcome)


def delivery_error(error: KafkaError, topic: str) -> ClusterError:
    failure = cluster_error(error, f"send to {topic}")
    too_large = error.code() in TOO_LARGE
    return ClusterError(f"{failure}; raise the topic's max.message.bytes") if too_large else failure


def batch_bytes_for(cluster: Cluster, topic: str) -> int:
    """The largest batch that `topic` takes. Raises `MissingTopic`."""
    with Admin(cluster) as admin:
        admin.describe(topic)
        limit = (admin.config(topic) or {}).get("max.message.bytes")
    return fitting_batch_bytes(int(limit) if limit else None)


class Sender:
    """Safe to share between threads. Its own thread serves the delivery reports."""

    def __init__(self, cluster: Cluster, batch_bytes: int, *, linger_ms: int) -> None:
        patience = max(cluster.timeout, _LEAST_PATIENCE)
        self._client = cluster.producer(
            defaults={
                "batch.size": batch_bytes,
                "linger.ms": linger_ms,
                "message.timeout.ms": int(patience * 1000),
                "queue.buffering.max.kbytes": 131_072,
                "queue.buffering.max.messages": 20_000,
            }
        )
        self._produce: Any = self._client.produce
        self._lock = threading.Lock()
        self._timeout = cluster.timeout
        self._closing = self._closed = False
        self._poller = threading.Thread(target=self._poll, name="kpctl-producer", daemon=True)
        self._poller.start()

    def prepare(self, topic: str) -> None:
        """Look `topic` up now, or the first delivery takes half a second."""
        with suppress(KafkaException):  # then the delivery says what is wrong
            self._client.list_topics(topic, timeout=self._timeout)

    def send(
        self,
        topic: str,
        value: bytes | str | None,
        key: bytes | str | None,
        headers: list[Header],
        partition: int | None,
        report: Callable[[KafkaError | None, Any], None],
        timestamp: int = 0,
    ) -> None:
        """Waits while the queue is full. `report` is called once, on any thread."""
        where = ANY_PARTITION if partition is None else partition
        while True:
            try:
                with self._lock:
                    if self._closing:
                        raise UsageError("the producer is closed")
                    # By position, since the client is slow to parse keywords.
                    self._produce(topic, value, key, where, report, None, timestamp, headers)
            except BufferError:
                time.sleep(0.005)
                continue
            except KafkaException as error:
                report(error.args[0], None)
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
