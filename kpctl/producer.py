"""Send records from an application or a handler, and know that they arrived."""

import atexit
import sys
import threading
from collections.abc import Iterable, Mapping
from typing import Any, Self

from kpctl.codecs.json import write_json
from kpctl.codecs.schemas.registry import Registry
from kpctl.codecs.schemas.schema import Schema
from kpctl.errors import UsageError
from kpctl.kafka.cluster import Cluster
from kpctl.kafka.sending import Delivery, Failures, Sender, batch_bytes_for
from kpctl.sends import pending_sends

_HeaderValue = bytes | str | None


class Producer:
    """Safe to share between threads and tasks. Making one opens no connection.

    `registry` is a schema registry's URL, or the settings of its client.
    """

    def __init__(
        self, cluster: Cluster | str, *, registry: Mapping[str, Any] | str | None = None
    ) -> None:
        self.cluster = Cluster(cluster) if isinstance(cluster, str) else cluster
        self._registry = Registry(registry)
        self._lock = threading.Lock()
        self._closed = False
        self._by_topic: dict[str, Sender] = {}
        self._by_batch_bytes: dict[int, Sender] = {}
        self._failures = Failures()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def send(
        self,
        topic: str,
        value: Any,
        *,
        key: bytes | str | None = None,
        headers: Mapping[str, _HeaderValue] | Iterable[tuple[str, _HeaderValue]] = (),
        partition: int | None = None,
        timestamp: int | None = None,
        schema: Schema | None = None,
    ) -> Delivery:
        """Queue one record. Inside a handler, it must arrive before the record counts as handled.

        Bytes, text and None go as they are, and anything else as JSON, unless there is a `schema`
        or the value is a generated Protobuf message. It blocks on a topic's first use, when it
        raises `MissingTopic`, and while the queue is full.
        """
        sender = self._by_topic.get(topic) or self._open(topic)
        if schema or type(value) is not bytes:
            value = self._encode(topic, value, schema)
        pairs: Any = []
        if headers:
            pairs += headers.items() if isinstance(headers, Mapping) else headers
        # A program that has not loaded OpenTelemetry has no trace, and loading it is slow.
        if "opentelemetry.trace" in sys.modules:
            from kpctl.telemetry.propagation import trace_to_headers

            pairs = trace_to_headers(pairs)
        awaited = pending_sends.get()
        delivery = Delivery(topic, self._failures if awaited is None else None)
        sender.send(topic, value, key, pairs, partition, delivery.report, timestamp or 0)
        if awaited is not None:
            awaited.append(delivery)
        return delivery

    def flush(self) -> None:
        """Wait for every delivery. Raises `ClusterError` if any failed since the last flush.

        A handler's failed delivery is not raised here: it fails the handler's record.
        """
        for sender in list(self._by_batch_bytes.values()):
            sender.flush()
        self._failures.check()

    def close(self) -> None:
        """Flush, and let go of the connections. A second call does nothing."""
        with self._lock:
            self._closed = True
            self._by_topic.clear()
            atexit.unregister(self.close)
            while self._by_batch_bytes:
                self._by_batch_bytes.popitem()[1].close()
            self._registry.close()
        self._failures.check()

    def _encode(self, topic: str, value: Any, schema: Schema | None) -> bytes | str | None:
        if value is None:
            return None
        if hasattr(value, "SerializeToString"):
            return self._registry.client.encode_message(topic, value)
        if schema:
            return self._registry.encoder(topic, schema).value(value)
        if isinstance(value, bytes | bytearray | memoryview):
            return bytes(value)
        return value if isinstance(value, str) else write_json(value)

    def _open(self, topic: str) -> Sender:
        with self._lock:
            if self._closed:
                raise UsageError("the producer is closed")
            if topic not in self._by_topic:
                batch_bytes = batch_bytes_for(self.cluster, topic)
                if not self._by_batch_bytes:
                    atexit.register(self.close)  # or a script's last records would be lost
                if not (sender := self._by_batch_bytes.get(batch_bytes)):
                    # A handler's record waits for what it sent, so nothing lingers.
                    sender = Sender(self.cluster, batch_bytes, linger_ms=0)
                    self._by_batch_bytes[batch_bytes] = sender
                sender.prepare(topic)
                self._by_topic[topic] = sender
            return self._by_topic[topic]
