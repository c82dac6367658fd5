"""Write records to several topics, all or none, while shutting out earlier writers."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from confluent_kafka import KafkaError, KafkaException, Message

from kpctl.errors import ClusterError, Denied, StoppedPartway
from kpctl.kafka.cluster import Cluster
from kpctl.kafka.failures import DENIED, cluster_error

TRANSACTION_TIMEOUT = 10.0
"""Seconds. A killed writer's open transaction holds up consumers until the broker aborts it."""

_FENCED = frozenset(
    {KafkaError._FENCED, KafkaError.PRODUCER_FENCED, KafkaError.INVALID_PRODUCER_EPOCH}
)
_NO_TRANSACTIONS = frozenset(
    {KafkaError.TRANSACTIONAL_ID_AUTHORIZATION_FAILED, KafkaError._UNSUPPORTED_FEATURE}
)


class Fenced(StoppedPartway):
    """Another writer took over, or this one stood still for longer than a transaction may last."""


class Transactions:
    """A producer that is used by one thread at a time. With no id, it has no transactions."""

    def __init__(self, cluster: Cluster, transactional_id: str | None, batch_bytes: int) -> None:
        self._id = transactional_id
        self._patience = cluster.timeout + TRANSACTION_TIMEOUT
        self._error: KafkaError | None = None
        self.spoilt_by: KafkaError | None = None
        """Why the last transaction had to abort. Its records may say only that they were purged."""
        self._broken: ClusterError | Fenced | None = None
        timeout_ms = int(TRANSACTION_TIMEOUT * 1000)
        self.producer = cluster.producer(
            defaults={
                "retry.backoff.ms": 10,
                "reconnect.backoff.ms": 20,
                **({"transaction.timeout.ms": timeout_ms} if self._id else {}),
            },
            fixed={
                "batch.size": batch_bytes,
                "message.timeout.ms": timeout_ms,
                **({"transactional.id": self._id} if self._id else {}),
            },
        )

    def take_over(self, first_topic: str) -> None:
        """Fence every earlier holder of the id, and end the transaction that it left open."""
        # The first answer names the brokers and the second connects to one. Without a connection,
        # the client waits half a second before it looks for the coordinator.
        for _ in range(2):
            self.prepare(first_topic)
        if self._id:
            try:
                self._insist(self.producer.init_transactions)
            except KafkaException as failure:
                raise self._cannot_start(failure.args[0]) from None

    def prepare(self, topic: str) -> None:
        """Look `topic` up now, or the client may take a second over it inside a transaction."""
        try:
            error = self.producer.list_topics(topic, timeout=self._patience).topics[topic].error
        except KafkaException as failure:
            error = failure.args[0]
        if error:
            raise cluster_error(error, f"write to {topic}")

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Commits when the block ends and aborts when it raises. Never wait inside one.

        Raises `Fenced` or `ClusterError`. If the commit or the abort itself fails, nobody here can
        know what was written, so every later transaction raises too.
        """
        if self._broken:
            raise self._broken
        self._error = self.spoilt_by = None
        self._broken = ClusterError("a transaction was interrupted")
        try:
            if self._id:
                self.producer.begin_transaction()
            try:
                yield
                self.flush()
                if self._error:
                    raise KafkaException(self._error)
            except BaseException:
                self._abort()
                raise
            if self._id:
                self._commit()
            self._broken = None
        except KafkaException as failure:
            error = self._explain(self.spoilt_by or self._error or failure.args[0], failure.args[0])
            if self._broken:
                self._broken = error
            raise error from None

    def check_delivery(self, error: KafkaError | None, _: Message) -> None:
        """A delivery callback that makes the transaction fail if the record did."""
        self._error = self._error or error

    def flush(self) -> None:
        """Wait for the delivery report of every record so far."""
        if self.producer.flush(self._patience):
            raise ClusterError("the cluster did not acknowledge the records in time")

    def _commit(self) -> None:
        try:
            self._insist(self.producer.commit_transaction)
        except KafkaException as failure:
            if failure.args[0].txn_requires_abort():
                # A broker that is in the middle of fencing this writer answers its commit with
                # "unknown error". The abort is then told the real reason.
                self.spoilt_by = failure.args[0]
                self._insist(self.producer.abort_transaction)
            raise

    def _abort(self) -> None:
        if self._id:
            try:
                # Bound to fail, and the one harmless call that tells what spoilt the transaction.
                self.producer.begin_transaction()
            except KafkaException as failure:
                self.spoilt_by = failure.args[0] if failure.args[0].txn_requires_abort() else None
            try:
                self._insist(self.producer.abort_transaction)
            except KafkaException as failure:
                self._broken = self._explain(self.spoilt_by or failure.args[0], failure.args[0])
                if isinstance(self._broken, Fenced):
                    raise self._broken from None
                return  # nothing was committed, and the block's own error says best why
        self._broken = None

    def _insist(self, call: Callable[[float], None]) -> None:
        """A call that timed out may still succeed, so the only safe step is to make it again."""
        deadline = time.monotonic() + self._patience
        while True:
            try:
                return call(max(deadline - time.monotonic(), 0.1))
            except KafkaException as failure:
                if not failure.args[0].retriable() or time.monotonic() > deadline:
                    raise
            time.sleep(0.05)

    def _explain(self, first: KafkaError, last: KafkaError) -> ClusterError | Fenced:
        if {first.code(), last.code()} & _FENCED:
            return Fenced("another writer took over, or this one stalled for too long")
        return cluster_error(first, "commit the change")

    def _cannot_start(self, error: KafkaError) -> ClusterError:
        kind = Denied if error.code() in DENIED else ClusterError
        hint = "; --no-transaction does without" if error.code() in _NO_TRANSACTIONS else ""
        return kind(f"cannot start transactions as {self._id}: {error.str()}{hint}")
