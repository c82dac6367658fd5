"""Find out what became of a replay's copies, from commits, retries and new dead letters."""

import time
from collections.abc import Iterator
from contextlib import suppress
from threading import Event

from kpctl.dlq.ledger.offsets import OffsetSet
from kpctl.dlq.letter import DeadLetter
from kpctl.dlq.lineage import CLOCK_SLACK_MS, parent_place
from kpctl.dlq.queue import DeadLetterQueue
from kpctl.dlq.replay.plan import ReplayPlan
from kpctl.dlq.replay.result import Outcome, ReplayResult
from kpctl.dlq.scan import Progress
from kpctl.errors import Denied
from kpctl.headers import DEFAULT_DEADLETTER_TOPIC
from kpctl.kafka.admin import Topic
from kpctl.kafka.groups import committed_offsets, committed_topics, describe_group
from kpctl.kafka.names import is_topic_name
from kpctl.units import Duration, to_seconds

_INTERVAL = 0.25


def wait_for_outcome(
    queue: DeadLetterQueue,
    plan: ReplayPlan,
    result: ReplayResult,
    patience: Duration,
    *,
    until_first_failure: bool = False,
    progress: Progress | None = None,
    stop: Event | None = None,
) -> Outcome:
    """Waits until nothing is pending, and keeps `result.outcome` current. Raises `ClusterError`."""
    deadline, stop = time.monotonic() + to_seconds(patience), stop or Event()
    watch = _Watch(queue, plan, result)
    while True:
        outcome = result.outcome = watch.look()
        if progress:
            progress(result.sent - outcome.pending, result.sent)
        decided = not outcome.pending or (until_first_failure and outcome.failed_again)
        if decided or time.monotonic() > deadline or stop.wait(_INTERVAL):
            return outcome


class _Watch:
    """A group commits past a record only after its retry or dead letter is written.

    So commits are read first and topics second: a failure can be seen early, but never missed.
    """

    def __init__(self, queue: DeadLetterQueue, plan: ReplayPlan, result: ReplayResult) -> None:
        self._queue, self._admin, self._plan, self._result = queue, queue.admin, plan, result
        self._read_to: dict[object, dict[int, int]] = {queue.topic: dict(plan.ends)}
        self._failed = OffsetSet()
        self._failed_unnamed: set[tuple[str | None, int, int]] = set()
        """Copies whose new dead letter lost kpctl's headers, and is known by its origin alone."""
        self._retrying: dict[tuple[str, Topic], dict[tuple[int, int], tuple[int, int]]] = {}
        """For each group's retry topic: where a copy waits, and of which dead letter."""
        self._deadletter_topics = {queue.topic}
        for route in result.copies:
            for group in plan.handlers_of(route):
                main_topic = route.origin if route.is_retry else None
                self._follow(group, main_topic or route.destination.name)

    def look(self) -> Outcome:
        unread = self._count_unread()
        commits = {key: committed_offsets(self._admin, *key) for key in self._retrying}
        retrying = OffsetSet()
        for (group, topic), committed in commits.items():
            retrying.add(self._still_retrying(group, topic, committed))
        for topic in self._deadletter_topics:
            self._collect_failures(topic)
        sent = self._result.sent
        failed = min(self._failed.count + len(self._failed_unnamed), sent)
        pending = min(unread + retrying.without(self._failed).count, sent - failed)
        return Outcome(sent - failed - pending, failed, pending)

    def _follow(self, group: str, main_topic: str) -> None:
        """Find where a failure of `group` would go."""
        if named := self._find(self._plan.options.retry_topic_of(group, main_topic)):
            self._retrying[group, named] = {}
        # The consumer may have been given another name, so any topic it reads could be the one.
        others = committed_topics(self._admin, [group]).get(group, set())
        if described := describe_group(self._admin, group):
            others |= described.assigned
        for topic in filter(None, map(self._find, others - {main_topic})):
            if (group, topic) not in self._retrying:
                self._retrying[group, topic] = {}
                self._pass_over_old((group, topic), topic)
        usual = self._find(DEFAULT_DEADLETTER_TOPIC.format(group=group, topic=main_topic))
        if usual and usual.name != self._plan.topic:
            self._deadletter_topics.add(usual)
            self._pass_over_old(usual, usual)

    def _pass_over_old(self, purpose: object, topic: Topic) -> None:
        ends = self._admin.offsets(topic, "end")
        recent = self._admin.offsets(topic, self._result.began - CLOCK_SLACK_MS)
        self._read_to[purpose] = ends | {number: at for number, at in recent.items() if at >= 0}

    def _find(self, name: str) -> Topic | None:
        with suppress(Denied):
            return self._admin.find(name) if is_topic_name(name) else None
        return None

    def _count_unread(self) -> int:
        """Copies on a retry topic are counted with the retries."""
        count = 0
        for route, copies in self._result.copies.items():
            if not route.is_retry:
                groups = self._plan.handlers_of(route)
                unread = OffsetSet() if groups else copies
                for group in groups:
                    committed = committed_offsets(self._admin, group, route.destination)
                    unread.add(copies.at_or_above(committed))
                count += unread.count
        return count

    def _still_retrying(self, group: str, topic: Topic, committed: dict[int, int]) -> OffsetSet:
        waiting = self._retrying[group, topic]
        for record in self._new_records((group, topic), topic, committed):
            if record.group in (group, None) and (parent := self._parent(record)):
                waiting[record.partition, record.offset] = parent
        for place in [place for place in waiting if place[1] < committed.get(place[0], 0)]:
            del waiting[place]
        return OffsetSet.of(waiting.values())

    def _collect_failures(self, topic: Topic) -> None:
        for letter in self._new_records(topic, topic, {}):
            partition, offset = letter.origin_partition, letter.origin_offset
            if parent := self._parent(letter):
                self._failed.add(OffsetSet.of([parent]))
            elif partition is not None and offset is not None:
                for route, copies in self._result.copies.items():
                    name = route.destination.name
                    if letter.origin_topic in (name, None) and copies.has(partition, offset):
                        self._failed_unnamed.add((name, partition, offset))

    def _parent(self, record: DeadLetter) -> tuple[int, int] | None:
        """The dead letter of this run that `record` descends from."""
        if record.replay_run != self._result.run:
            return None
        place = parent_place(record, self._plan.topic)
        return place if place and self._result.letters.has(*place) else None

    def _new_records(
        self, purpose: object, topic: Topic, floors: dict[int, int]
    ) -> Iterator[DeadLetter]:
        ends = self._admin.offsets(topic, "end")
        firsts = (self._admin.offsets(topic, "start"), self._read_to.get(purpose, {}), floors)
        wanted = {n: range(max(at.get(n, 0) for at in firsts), end) for n, end in ends.items()}
        for messages in self._queue.reader.read(topic, wanted):
            yield from self._queue.dialects.letters(messages)
        self._read_to[purpose] = ends
