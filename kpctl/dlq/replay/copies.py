"""Turn dead letters into the records that a replay sends."""

from collections.abc import Iterator, Sequence
from typing import Any

import orjson

from kpctl import headers as kp
from kpctl.dlq.dialects.resend import Resend
from kpctl.dlq.ledger.fingerprints import fingerprint
from kpctl.dlq.letter import DeadLetter
from kpctl.dlq.replay.plan import ReplayPlan
from kpctl.dlq.replay.result import ReplayResult
from kpctl.dlq.replay.routes import Route
from kpctl.dlq.replay.sources import contents
from kpctl.dlq.replay.transforms import TransformFailed, apply_transform
from kpctl.kafka.client import KafkaError
from kpctl.kafka.partitioner import ANY_PARTITION, keep_partition
from kpctl.kafka.reading import Reader
from kpctl.outcomes import Omit

_RECORD_OVERHEAD = 1000  # more than the batch's framing and kpctl's own headers take


class Copy:
    """One record to send, and then the broker's answer."""

    def __init__(
        self,
        place: tuple[int, int],
        route: Route,
        partition: int,
        content: Resend,
        own_headers: list[kp.Header],
        fingerprint: bytes,
    ) -> None:
        self.place, self.route, self.partition = place, route, partition
        self.key, self.value, self.headers = (
            content.key,
            content.value,
            content.headers + own_headers,
        )
        self.fingerprint = fingerprint
        """Shared by twins. Empty for a dead letter that can have none."""
        self.size = len(self.key or b"") + len(self.value or b"") + _RECORD_OVERHEAD
        for name, value in content.headers:
            self.size += len(name) + len(value or b"") + 8
        self.error: KafkaError | None = None
        self.landed = (0, 0)
        """The partition and offset in the destination."""

    @property
    def id(self) -> str:
        return f"{self.place[0]}:{self.place[1]}"

    def acknowledge(self, error: KafkaError | None, message: Any) -> None:
        self.error, self.landed = error, (message.partition(), message.offset())


def twin_fingerprint(letter: DeadLetter, origin: tuple[Any, ...]) -> bytes:
    """Ledgers keep these, so the recipe can never change."""
    key, value = letter.key, letter.value
    lengths = (None if key is None else len(key), None if value is None else len(value))
    facts = orjson.dumps((origin, letter.replay_of, letter.replay_run, lengths))
    return fingerprint(b"".join((facts, key or b"", value or b"")))


class Copier:
    """Makes the copies of one run, and counts in `result` the dead letters that get none."""

    def __init__(self, reader: Reader, plan: ReplayPlan, run: str, result: ReplayResult) -> None:
        self._reader, self._plan, self._result = reader, plan, result
        self._run = (kp.REPLAY_RUN, run.encode())

    def copies(self, letters: Sequence[DeadLetter]) -> Iterator[Copy | None]:
        """One item for each letter, so that the caller can stop between slow transforms."""
        found = contents(self._reader, letters, self._plan.options)
        return map(self._copy, letters, found)

    def _copy(self, letter: DeadLetter, content: Resend) -> Copy | None:
        topic, group = source = letter.origin_topic, letter.group
        route = self._plan.routes.get(source)
        if route is None:
            return self._fail("its destination was not in the plan", letter)
        if not content.sendable:
            return self._fail(content.loss or "", letter)
        origin = (topic, letter.origin_partition, letter.origin_offset, letter.origin_timestamp)
        if route.is_retry and None in origin:
            return self._fail("a retry needs its origin's partition, offset and time", letter)
        partition = ANY_PARTITION
        if route.keeps_partition:
            partition = keep_partition(origin[1], route.destination.partitions)
            if partition == ANY_PARTITION and origin[1] is not None:
                self._result.remarks.add("placed by key, as its partition is gone", letter.id)
        if transform := self._plan.options.transform:
            key = content.key
            try:
                content = apply_transform(transform, letter, content)
            except Omit as reason:
                self._result.skips.add(f"the transform omitted it: {reason}", letter.id)
                return None
            except TransformFailed as error:
                return self._fail(f"the transform failed: {error}", letter)
            partition = partition if content.key == key else ANY_PARTITION
        if content.loss:
            self._result.remarks.add(f"copied from the dead letter: {content.loss}", letter.id)
        place = (letter.partition, letter.offset)
        twin = b"" if None in origin else twin_fingerprint(letter, (group, *origin))
        return Copy(place, route, partition, content, self._headers(letter, route, origin), twin)

    def _headers(
        self, letter: DeadLetter, route: Route, origin: tuple[Any, ...]
    ) -> list[kp.Header]:
        headers: list[kp.Header] = [
            (kp.REPLAY_OF, f"{self._plan.topic}:{letter.id}".encode()),
            self._run,
            (kp.REPLAYS, b"%d" % (letter.replays + 1)),
        ]
        if route.for_group_only and route.group:
            headers.append((kp.REPLAY_FOR, kp.replay_audience(route.destination.name, route.group)))
        elif route.is_retry:
            names = (kp.ORIGIN_TOPIC, kp.ORIGIN_PARTITION, kp.ORIGIN_OFFSET, kp.ORIGIN_TIMESTAMP)
            facts = zip((*names, kp.GROUP, kp.ATTEMPTS), (*origin, route.group, 0), strict=True)
            headers += [(name, str(fact).encode()) for name, fact in facts]
        return headers

    def _fail(self, reason: str, letter: DeadLetter) -> Copy | None:
        self._result.failures.add(reason, letter.id)
        return None
