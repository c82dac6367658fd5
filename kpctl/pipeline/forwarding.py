"""Send failed records on, and keep at it until each is acknowledged."""

import heapq
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from kpctl.errors import StoppedPartway
from kpctl.headers import Header
from kpctl.kafka.client import KafkaError, KafkaException, Producer
from kpctl.kafka.cluster import Cluster
from kpctl.kafka.failures import DENIED, TOO_LARGE
from kpctl.kafka.partitioner import ANY_PARTITION
from kpctl.kafka.transactions import fitting_batch_bytes
from kpctl.pipeline.envelope import without_trace
from kpctl.pipeline.job import Failure

FIRST_BACKOFF = 0.1
LONGEST_BACKOFF = 30.0
_INVALID = frozenset({KafkaError.INVALID_RECORD, KafkaError.INVALID_TIMESTAMP})

_PATIENT = {
    # Short enough that an outage reaches the log and the hook, long enough for a failover.
    "message.timeout.ms": 30_000,
    "queue.buffering.max.messages": 0,  # backpressure bounds them already
}
_ALONE = {"batch.num.messages": 1, "compression.type": "zstd", "compression.level": 12}


class ForwardError(Exception):
    """A retry or dead-letter copy was not acknowledged."""


@dataclass(slots=True, order=True)
class Forward:
    failure: Failure[Any] = field(compare=False)
    topic: str = field(compare=False)
    partition: int = field(compare=False)
    headers: list[Header] = field(compare=False)
    alone: bool = field(default=False, compare=False)
    backoff: float = field(default=0, compare=False)
    not_before: float = 0


class Forwarder:
    """One thread calls it, and the callbacks run within `serve`.

    `on_done` is given each forward once: with True when it was acknowledged, with False when it
    was given up, because it cannot succeed (see `hopeless`) or its feed is no longer live.
    """

    def __init__(
        self,
        cluster: Cluster,
        max_bytes: int,
        on_done: Callable[[list[Forward], bool], None],
        on_error: Callable[[Forward, ForwardError], None],
        on_send: Callable[[str, float, bool], None] | None = None,
    ) -> None:
        self.hopeless: StoppedPartway | None = None
        self.problem: str | None = None
        self._cluster = cluster
        self._on_done, self._on_error, self._on_send = on_done, on_error, on_send
        batch = {"batch.size": fitting_batch_bytes(max_bytes)}
        self._settings: dict[bool, Mapping[str, Any]] = {False: batch, True: _ALONE}
        self._producers: dict[bool, Producer] = {}
        self._reports: list[tuple[Forward, KafkaError | None, Any]] = []
        self._waiting: list[Forward] = []
        self._unreported = 0
        self._last_served = 0.0

    def send(self, forward: Forward) -> None:
        message = forward.failure.job.message
        self._unreported += 1
        try:
            self._producer(forward.alone).produce(
                forward.topic,
                message.value(),
                message.key(),
                forward.partition,
                partial(self._report, forward),
                headers=forward.headers,  # type: ignore[arg-type]
            )
        except KafkaException as error:
            self._report(forward, error.args[0], None)
            if error.args[0].code() == KafkaError._FATAL:
                _discard(self._producers.pop(forward.alone))
        except BufferError:
            self._report(forward, KafkaError(KafkaError._QUEUE_FULL), None)

    def serve(self) -> None:
        now = time.monotonic()
        # An idle producer still needs polling, to renew its token.
        if self._unreported or now - self._last_served > 1:
            self._last_served = now
            for producer in self._producers.values():
                producer.poll(0)
        reports, self._reports = self._reports, []
        self._unreported -= len(reports)
        for forward, error, message in reports:
            if self._on_send:
                self._on_send(forward.topic, (message and message.latency()) or 0, not error)
            if error:
                self._failed(forward, error, now)
        self._on_done([forward for forward, error, _ in reports if not error], True)
        if not self._waiting and (reports or not self._unreported):
            self.problem = None
        while self._waiting and self._waiting[0].not_before <= now:
            self.send(heapq.heappop(self._waiting))

    def drop_dead(self) -> None:
        waiting, self._waiting = self._waiting, []
        for forward in waiting:
            self._wait_or_drop(forward)

    def close(self) -> None:
        while self._producers:
            _discard(self._producers.popitem()[1])

    def _report(self, forward: Forward, error: KafkaError | None, message: Any) -> None:
        self._reports.append((forward, error, message))

    def _failed(self, forward: Forward, error: KafkaError, now: float) -> None:
        code = error.code()
        if code in TOO_LARGE and self._shrink(forward):
            self.send(forward)
            return
        self._on_error(forward, ForwardError(f"cannot write to {forward.topic}: {error.str()}"))
        if code in TOO_LARGE or code in DENIED or code in _INVALID:
            self.hopeless = self.hopeless or _explain(forward, error)
            self._on_done([forward], False)
            return
        if code == KafkaError._UNKNOWN_PARTITION:
            forward.partition = ANY_PARTITION
        self.problem = f"cannot write to {forward.topic}: {error.str()}"
        forward.backoff = min(forward.backoff * 2 or FIRST_BACKOFF, LONGEST_BACKOFF)
        forward.not_before = now + forward.backoff
        self._wait_or_drop(forward)

    def _wait_or_drop(self, forward: Forward) -> None:
        if forward.failure.job.feed.live:
            heapq.heappush(self._waiting, forward)
        else:
            self._on_done([forward], False)

    @staticmethod
    def _shrink(forward: Forward) -> bool:
        """The broker rejects whole batches, so the record goes alone before anything is cut."""
        if not forward.alone:
            forward.alone = True
            return True
        headers, forward.headers = forward.headers, without_trace(forward.headers)
        return len(forward.headers) < len(headers)

    def _producer(self, alone: bool) -> Producer:
        if alone not in self._producers:
            fixed = self._settings[alone]
            self._producers[alone] = self._cluster.producer(defaults=_PATIENT, fixed=fixed)
        return self._producers[alone]


def _discard(producer: Producer) -> None:
    """Every record still inside is reported as failed."""
    producer.purge()
    with suppress(KafkaException):
        producer.flush(0)


def _explain(forward: Forward, error: KafkaError) -> StoppedPartway:
    job, topic = forward.failure.job, forward.topic
    if error.code() in TOO_LARGE:
        fix = f"raise max.message.bytes on {topic}"
    elif error.code() in DENIED:
        fix = f"allow this user to write to {topic}"
    else:
        fix = f"check cleanup.policy and the timestamp limits of {topic}"
    return StoppedPartway(
        f"record {job.topic}:{job.partition}:{job.offset} cannot be written to {topic} "
        f"({error.str()}) and stays uncommitted: {fix}"
    )
