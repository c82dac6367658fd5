"""Read given offsets of a topic, and know whether every one of them was seen."""

import time
from collections import deque
from collections.abc import Generator, Iterable, Mapping
from threading import Event, Lock
from typing import Any, Self

from confluent_kafka import Consumer, KafkaError, TopicPartition
from pyroaring import BitMap64

from kpctl.errors import ClusterError
from kpctl.garbage import Sweeper
from kpctl.kafka.admin import Admin, Topic
from kpctl.kafka.failures import cluster_error
from kpctl.message import Message
from kpctl.text import plural

_BATCH = 250  # with their headers decoded, this many still fit the processor's cache
_BATCH_BYTES = 8_000_000
_POLL = 0.05
_MOST_IDLE = 8
_SEEK_BYTES = 8_000_000
"""A seek costs a round trip and the prefetched records, so smaller gaps are read through."""

_DEFAULTS = {
    "reconnect.backoff.ms": 20,  # a new client waits half of this between its first connections
    # The client's own limits count values only, and a dead letter's bulk is in compressed headers.
    "queued.min.messages": 10_000,
    "queued.max.messages.kbytes": 32_768,
    "fetch.max.bytes": 2_000_000,
    "fetch.wait.max.ms": 5,  # the next partition waits for the fetch that is under way
}
_FIXED = {"message.max.bytes": 1_000_000}  # limits requests only, and may not pass fetch.max.bytes
_HOPELESS = frozenset(
    {KafkaError.TOPIC_AUTHORIZATION_FAILED, KafkaError._BAD_COMPRESSION, KafkaError._BAD_MSG}
)


class Incomplete(ClusterError):
    """Some of the offsets that were asked for could not be read."""


class Reader:
    """Keeps a few idle consumers for reuse. Readings may overlap, on any threads.

    A consumer serves one topic: it would take up to a second to look up another.
    """

    def __init__(self, admin: Admin) -> None:
        self.admin = admin
        self._lock = Lock()
        self._most_idle = _MOST_IDLE
        self._idle: list[tuple[Topic, Consumer]] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._most_idle = 0
        self._close_surplus()

    def read(
        self,
        topic: Topic,
        wanted: Mapping[int, Iterable[int]],
        *,
        ordered: bool = False,
        stop: Event | None = None,
    ) -> "Reading":
        """`wanted` gives each partition's offsets, as a range or a set, all below its end offset.

        Records come in offset order within a partition. `ordered` also takes the partitions one
        after another, which costs a round trip for each.
        """
        return Reading(self, topic, wanted, ordered, stop or Event())

    def _borrow(self, topic: Topic) -> Consumer:
        with self._lock:
            for index, (served, _) in enumerate(self._idle):
                if served == topic:
                    return self._idle.pop(index)[1]
        return self.admin.cluster.reader(defaults=_DEFAULTS, fixed=_FIXED)

    def _give_back(self, topic: Topic, consumer: Consumer) -> None:
        consumer.unassign()
        with self._lock:
            self._idle.insert(0, (topic, consumer))
        self._close_surplus()

    def _close_surplus(self) -> None:
        with self._lock:
            self._idle, surplus = self._idle[: self._most_idle], self._idle[self._most_idle :]
        for _, consumer in surplus:
            consumer.close()


class Reading:
    """Iterate once, for batches of committed records. A batch is empty while nothing arrives.

    Offsets that hold a transaction marker, an aborted record or nothing are passed over. After
    everything that could be read, iteration raises `Incomplete` if anything could not. Setting
    `stop` ends it quietly, with `complete` false.
    """

    def __init__(
        self,
        reader: Reader,
        topic: Topic,
        wanted: Mapping[int, Iterable[int]],
        ordered: bool,
        stop: Event,
    ) -> None:
        self._reader, self._topic, self._ordered, self._stop = reader, topic, ordered, stop
        sets = {number: BitMap64(wanted[number]) for number in sorted(wanted)}
        self._unread = {number: offsets for number, offsets in sets.items() if offsets}
        self._waiting = deque(self._unread)
        self._active: set[int] = set()
        self._held: set[int] = set()
        """Partitions that have been read up to an open transaction."""
        self._gave_up = False
        self._sweeper = Sweeper()
        self._last_error = ""
        self.total = sum(map(len, sets.values()))
        self.done = 0
        self.deleted = 0
        """Offsets that retention or a purge removed before they were read."""
        self.complete = False

    @property
    def positions(self) -> dict[int, int]:
        """The next offset to read, in each partition that has one."""
        return {number: offsets.min() for number, offsets in self._unread.items()}

    def check_nothing_skipped(self) -> None:
        """Raises `Incomplete` once a partition has been given up and the next one begun."""
        if self._gave_up:
            raise Incomplete(self._shortfall())

    def __iter__(self) -> Generator[list[Message], None, None]:
        if self._unread:
            self._consumer = self._reader._borrow(self._topic)
            try:
                yield from self._batches()
            finally:
                self._reader._give_back(self._topic, self._consumer)
            if self._stop.is_set():
                return
            if self._unread:
                raise Incomplete(self._shortfall())
            self._check_same_topic()
        self.complete = True

    def _batches(self) -> Generator[list[Message], None, None]:
        patience = self._reader.admin.cluster.timeout
        waited = 0.0  # counts no time that the caller spends on a batch
        while (self._active or self._waiting) and not self._stop.is_set():
            if not self._active:
                self._start_next()
            began, done = time.monotonic(), self.done
            batch = self._poll()
            waited = 0.0 if self.done > done else waited + time.monotonic() - began
            yield batch
            only_held = bool(self._active) and self._active <= self._held
            if only_held and (self._gave_up or waited > patience):
                waited, self._gave_up = 0.0, True
                self._active.clear()
            elif waited > patience:
                return

    def _start_next(self) -> None:
        count = 1 if self._ordered else len(self._waiting)
        self._active = {self._waiting.popleft() for _ in range(count)}
        self._consumer.assign([self._next_wanted(number) for number in self._active])

    def _poll(self) -> list[Message]:
        first = self._consumer.poll(_POLL)
        if first is None:
            return []
        more = min(_BATCH - 1, _BATCH_BYTES // (len(first) + 1))
        messages: list[Any] = [first, *self._consumer.consume(more, 0)]
        self._sweeper.saw(len(first) * len(messages))
        unread = {number: self._unread[number] for number in self._active}
        batch = []
        last = {}
        events = []
        for message in messages:
            if message.error() is not None:
                events.append(message)
            elif (number := message.partition()) in unread:
                last[number] = message
                if message.offset() in unread[number]:
                    batch.append(message)
        for number, message in last.items():
            self._held.discard(number)
            self._pass(number, message.offset() + 1)
        for event in events:
            self._note(event)
        for number in last.keys() & self._active:
            gap = self._unread[number].min() - last[number].offset() - 1
            if gap * (len(last[number]) + 1000) > _SEEK_BYTES:
                self._consumer.seek(self._next_wanted(number))
        return batch

    def _note(self, event: Any) -> None:
        error, number = event.error(), event.partition()
        if error.code() in _HOPELESS or error.fatal():
            raise cluster_error(error, f"read topic {self._topic.name}")
        if number not in self._active:
            return
        if error.code() == KafkaError._PARTITION_EOF:
            # For a reader of committed records, a partition ends at its first open transaction.
            self._held.add(number)
            self._pass(number, event.offset())
        elif error.code() == KafkaError._AUTO_OFFSET_RESET:
            self._go_on_from_start(number)
        else:
            self._last_error = error.str()

    def _go_on_from_start(self, number: int) -> None:
        self._check_same_topic()
        admin, done = self._reader.admin, self.done
        if admin.offsets(self._topic, "end")[number] <= self._unread[number].max():
            raise Incomplete(f"partition {number} of {self._topic.name} was truncated while read")
        self._pass(number, admin.offsets(self._topic, "start")[number])
        self.deleted += self.done - done
        if number in self._active:
            # The client has stopped fetching the partition, and only an assignment restarts it.
            self._consumer.incremental_unassign([self._next_wanted(number)])
            self._consumer.incremental_assign([self._next_wanted(number)])

    def _pass(self, number: int, position: int) -> None:
        """Everything below `position` has been seen."""
        offsets = self._unread[number]
        if position > offsets.min():
            self.done += offsets.range_cardinality(offsets.min(), position)
            offsets.remove_range(offsets.min(), position)
        if not offsets:
            del self._unread[number]
            self._active.remove(number)
            self._consumer.incremental_unassign([TopicPartition(self._topic.name, number)])

    def _next_wanted(self, number: int) -> TopicPartition:
        return TopicPartition(self._topic.name, number, self._unread[number].min())

    def _check_same_topic(self) -> None:
        if self._topic.id and self._reader.admin.describe(self._topic.name).id != self._topic.id:
            raise Incomplete(f"topic {self._topic.name} was recreated while it was read")

    def _shortfall(self) -> str:
        if self._gave_up:
            reason = "a transaction is still open there"
        else:
            reason = self._last_error or "nothing arrived within --timeout"
        places = [f"{number}:{offset}" for number, offset in self.positions.items()]
        shown = ", ".join(places[:5]) + (", ..." if places[5:] else "")
        missed = plural(self.total - self.done, "offset")
        return f"incomplete: {missed} of {self._topic.name} not read, from {shown}: {reason}"
