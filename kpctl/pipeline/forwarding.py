"""Send failed records on, and keep at it until each is acknowledged."""

import heapq
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import count
from types import MethodType
from typing import Any

from msgspec import Struct

from kpctl.errors import StoppedPartway
from kpctl.headers import Header
from kpctl.kafka.client import KafkaError, KafkaException, Producer
from kpctl.kafka.cluster import Cluster
from kpctl.kafka.failures import DENIED, TOO_LARGE
from kpctl.kafka.partitioner import ANY_PARTITION
from kpctl.kafka.sizes import fitting_batch_bytes
from kpctl.pipeline.envelope import without_trace
from kpctl.pipeline.job import Job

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


class Forward(Struct):
    job: Job[Any]
    is_retry: bool
    error: BaseException | None
    """Only for a hook, since it keeps every variable of the handler alive."""
    topic: str
    partition: int
    headers: list[Header]
    alone: bool = False
    backoff: float = 0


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
        self._delivered: list[Forward] = []
        self._refused: list[tuple[Forward, KafkaError]] = []
        self._waiting: list[tuple[float, int, Forward]] = []
        self._arrivals = count()
        self._unreported = 0
        self._last_served = 0.0

    def send(self, forward: Forward) -> None:
        message = forward.job._message
        self._unreported += 1
        try:
            self._producer(forward.alone).produce(
                forward.topic,
                message.value(),
                message.key(),
                forward.partition,
                MethodType(self._report, forward),  # a third of what `partial` costs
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
        delivered, refused = self._delivered, self._refused
        self._delivered, self._refused = [], []
        self._unreported -= len(delivered) + len(refused)
        for forward, error in refused:
            self._failed(forward, error, now)
        self._on_done(delivered, True)
        if not self._waiting and (delivered or refused or not self._unreported):
            self.problem = None
        while self._waiting and self._waiting[0][0] <= now:
            self.send(heapq.heappop(self._waiting)[2])

    def drop_dead(self) -> None:
        waiting, self._waiting = self._waiting, []
        for until, _, forward in sorted(waiting):
            self._wait_or_drop(forward, until)

    def close(self) -> None:
        while self._producers:
            _discard(self._producers.popitem()[1])

    def _report(self, forward: Forward, error: KafkaError | None, message: Any) -> None:
        if self._on_send:
            latency = None if message is None else message.latency()
            self._on_send(forward.topic, latency or 0, error is None)
        if error is None:
            self._delivered.append(forward)
        else:
            self._refused.append((forward, error))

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
        self._wait_or_drop(forward, now + forward.backoff)

    def _wait_or_drop(self, forward: Forward, until: float) -> None:
        if forward.job.feed.live:
            heapq.heappush(self._waiting, (until, next(self._arrivals), forward))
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
    job, topic = forward.job, forward.topic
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
