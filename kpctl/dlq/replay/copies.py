"""Turn dead letters into the records that a replay sends."""

from collections.abc import Iterator, Sequence
from typing import Any

import orjson
from msgspec import Struct

from kpctl import headers as kp
from kpctl.dlq.dialects.resend import Resend
from kpctl.dlq.ledger.fingerprints import fingerprint
from kpctl.dlq.letter import DeadLetter
from kpctl.dlq.queue import DeadLetterQueue
from kpctl.dlq.replay.plan import ReplayPlan
from kpctl.dlq.replay.result import ReplayResult
from kpctl.dlq.replay.routes import Route
from kpctl.dlq.replay.sources import contents
from kpctl.dlq.replay.transforms import apply_transform
from kpctl.dlq.replay.values import TransformFailed
from kpctl.kafka.client import KafkaError
from kpctl.kafka.partitioner import ANY_PARTITION, keep_partition
from kpctl.outcomes import Omit

_RECORD_OVERHEAD = 1000  # more than the batch's framing and kpctl's own headers take
_HEADER_OVERHEAD = 8
_ORIGIN = (kp.ORIGIN_TOPIC, kp.ORIGIN_PARTITION, kp.ORIGIN_OFFSET, kp.ORIGIN_TIMESTAMP)


class Copy(Struct, eq=False, gc=False):
    """One record to send, and then the broker's answer."""

    place: tuple[int, int]
    """The dead letter's partition and offset."""
    route: Route
    partition: int
    key: bytes | None
    value: bytes | None
    headers: list[kp.Header]
    size: int
    fingerprint: bytes
    """Shared by twins. Empty for a dead letter that can have none."""
    error: KafkaError | None = None
    landed: tuple[int, int] = (0, 0)
    """The partition and offset in the destination."""

    @property
    def id(self) -> str:
        return f"{self.place[0]}:{self.place[1]}"

    def acknowledge(self, error: KafkaError | None, message: Any) -> None:
        self.error, self.landed = error, (message.partition(), message.offset())


def twin_fingerprint(letter: DeadLetter, failure: tuple[Any, ...]) -> bytes:
    """`failure` is the group and the origin. Ledgers keep these, so the recipe can never change."""
    key, value = letter.message.key(), letter.message.value()
    lengths = (None if key is None else len(key), None if value is None else len(value))
    facts = orjson.dumps((failure, letter.fact("replay_of"), letter.fact("replay_run"), lengths))
    return fingerprint(b"".join((facts, key or b"", value or b"")))


class Copier:
    """Makes the copies of one run, and counts in `result` the dead letters that get none."""

    def __init__(
        self, queue: DeadLetterQueue, plan: ReplayPlan, run: str, result: ReplayResult
    ) -> None:
        self._queue, self._plan, self._result = queue, plan, result
        self._replay_of = plan.topic.encode() + b":%d:%d"
        self._run = (kp.REPLAY_RUN, run.encode())
        self._audience = {route: _audience(route) for route in plan.counts}

    def copies(self, letters: Sequence[DeadLetter]) -> Iterator[Copy | None]:
        """One item for each letter, so that the caller can stop between slow transforms."""
        found = contents(self._queue.reader, letters, self._plan.options)
        return map(self._copy, letters, found)

    def _copy(self, letter: DeadLetter, content: Resend) -> Copy | None:
        fact, message = letter.fact, letter.message
        topic, group = source = letter.origin_topic, fact("group")
        origin = (topic, letter.origin_partition, fact("origin_offset"), fact("origin_timestamp"))
        is_known = None not in origin
        route = self._plan.routes.get(source)
        if route is None:
            self._result.failures.add("its destination was not in the plan", letter.id)
            return None
        if route.is_retry and not is_known:
            self._result.failures.add(
                "a retry needs its origin's partition, offset and time", letter.id
            )
            return None
        if (final := self._finished(letter, content)) is None:
            return None
        partition = ANY_PARTITION
        if route.keeps_partition and origin[1] is not None and final.key == content.key:
            partition = keep_partition(origin[1], route.destination.partitions)
            if partition == ANY_PARTITION:
                self._result.remarks.add("placed by key, as its partition is gone", letter.id)
        place = (message.partition(), message.offset())
        key, value, headers = final.key, final.value, final.headers
        size = len(key or b"") + len(value or b"") + _RECORD_OVERHEAD
        for name, data in headers:
            size += len(name) + len(data or b"") + _HEADER_OVERHEAD
        headers = [
            *headers,
            (kp.REPLAY_OF, self._replay_of % place),
            self._run,
            (kp.REPLAYS, b"%d" % ((fact("replays") or 0) + 1)),
            *self._audience[route],
        ]
        if route.is_retry:
            headers += zip(_ORIGIN, (str(part).encode() for part in origin), strict=True)
        twin = twin_fingerprint(letter, (group, *origin)) if is_known else b""
        return Copy(place, route, partition, key, value, headers, size, twin)

    def _finished(self, letter: DeadLetter, content: Resend) -> Resend | None:
        """The content after any transform, or None when there is nothing to send."""
        if not content.sendable:
            self._result.failures.add(str(content.loss), letter.id)
            return None
        if content.loss:
            self._result.remarks.add(f"copied from the dead letter: {content.loss}", letter.id)
        if (transform := self._plan.options.transform) is None:
            return content
        try:
            return apply_transform(transform, letter, content, self._queue.decoder.registry)
        except Omit as reason:
            self._result.skips.add(f"the transform omitted it: {reason}", letter.id)
            return None
        except TransformFailed as error:
            self._result.failures.add(f"the transform failed: {error}", letter.id)
            return None


def _audience(route: Route) -> list[kp.Header]:
    """The headers that say whose the copy is. No attempts so far means a fresh retry budget."""
    if route.group and route.is_retry:
        return [(kp.GROUP, route.group.encode()), (kp.ATTEMPTS, b"0")]
    if route.group and route.for_group_only:
        return [(kp.REPLAY_FOR, kp.replay_audience(route.destination.name, route.group))]
    return []
