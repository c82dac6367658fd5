"""Register fetched records with their trackers, and hand them to the right workers."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import compress, groupby, repeat
from operator import attrgetter
from typing import Any

from kpctl.headers import REPLAY_FOR, Header, Origin, replay_audience
from kpctl.kafka.client import Message
from kpctl.message import StoredMessage
from kpctl.outcomes import DecodeError, Unretriable
from kpctl.pipeline.backpressure import RECORD_OVERHEAD
from kpctl.pipeline.envelope import kept, read_retry
from kpctl.pipeline.job import Failure, Job, Results
from kpctl.pipeline.partition import Partition
from kpctl.pipeline.policy import Verdict
from kpctl.pipeline.retries import RetryHeap
from kpctl.pipeline.scheduling import WorkQueue
from kpctl.pipeline.settlement import Parked
from kpctl.telemetry.logs import FailureLog
from kpctl.units import now_ms

Coordinates = tuple[str, int, int]
_Jobs = list[Job[Partition]]


class Intake:
    """Runs on the polling thread. `queues` has each main topic's, and `budget` counts down."""

    def __init__(
        self,
        group: str,
        queues: Mapping[str, WorkQueue],
        results: Results[Partition],
        parked: Iterable[Coordinates],
        budget: int | None,
        log: FailureLog,
    ) -> None:
        self.retries = RetryHeap()
        self.budget = budget
        self._group, self._queues, self._results = group, queues, results
        self._parked = set(parked)
        self._log = log

    @property
    def queued(self) -> int:
        return max(queue.queued for queue in self._queues.values())

    def accept(self, partition: Partition, messages: Sequence[Any]) -> int:
        """Takes one partition's records, ascending, within the budget. Returns their bytes."""
        offsets: list[Any] = list(map(Message.offset, messages))
        jobs = list(map(Job, messages, offsets, repeat(partition)))
        found = self._headers_of(jobs)
        sizes = list(map(len, messages))
        # One record's key and headers stand for the rest: weighing each costs more than a call.
        if (extra := _beside_value(jobs[-1], found[-1])) > RECORD_OVERHEAD:
            sizes = [size + extra for size in sizes]
        if repeats := set(partition.tracker.deliver(offsets, sizes)):
            new = [offset not in repeats for offset in offsets]
            jobs, found = list(compress(jobs, new)), list(compress(found, new))
        if partition.is_retry:
            taken = self._accept_retries(partition, jobs, found)
        else:
            partition.newest_timestamp = messages[-1].timestamp()[1]
            taken = self._accept_fresh(partition, jobs, found)
        self._spend(taken)
        return sum(sizes)

    def release_due(self, *, first: bool) -> None:
        if self.retries and (due := self.retries.take_due(now_ms(), self.budget)):
            self._spend(len(due))
            for topic, jobs in groupby(due, lambda job: job.feed.stream_of(job).topic):
                self._queues[topic].add(list(jobs), first=first)

    def _spend(self, records: int) -> None:
        if self.budget is not None:
            self.budget -= records

    def _accept_fresh(self, partition: Partition, jobs: _Jobs, found: list[Any]) -> int:
        on_topic = replay_audience(partition.topic.name, "")
        for_us = on_topic + self._group.encode()
        for_others = set()
        for job, headers in zip(compress(jobs, found), filter(None, found), strict=True):
            audience = dict(headers).get(REPLAY_FOR)
            if audience and audience != for_us and audience.startswith(on_topic):
                for_others.add(job.position)
        if for_others:
            partition.tracker.finish(for_others)
            jobs = [job for job in jobs if job.position not in for_others]
        wanted = [job for job in jobs if not self._park(job)] if self._parked else jobs
        self._queues[partition.topic.name].add(wanted)
        return len(jobs)

    def _accept_retries(self, partition: Partition, jobs: _Jobs, found: list[Any]) -> int:
        """Returns how many were dead-lettered. The rest spend the budget when they fall due."""
        now, ours, taken = now_ms(), (None, self._group.encode()), 0
        for job, stored in zip(jobs, found, strict=True):
            headers = stored or ()
            retry = read_retry(headers, now)
            if retry.group not in ours:
                partition.tracker.finish([job.position])
                continue
            job.attempt = retry.attempts + 1
            if origin := retry.origin:
                job._message = StoredMessage(job.key, job.value, kept(headers), origin)
            if self._parked and self._park(job):
                taken += 1
            elif origin.topic in partition.streams if origin else len(partition.streams) == 1:
                self.retries.add(retry.due, job)
            else:
                taken += 1
                stray = Unretriable("a retry whose origin topic this consumer has no handler for")
                self._dead_letter(job, stray)
        return taken

    def _park(self, job: Job[Partition]) -> bool:
        here, origin = (*job.feed.place, job.position), (job.topic, job.partition, job.offset)
        if is_parked := here in self._parked or origin in self._parked:
            self._dead_letter(job, Parked("parked by an operator"))
        return is_parked

    def _dead_letter(self, job: Job[Partition], error: Exception) -> None:
        self._results.failed.append(Failure(job, error, Verdict("unretriable"), job.attempt - 1))

    def _headers_of(self, jobs: _Jobs) -> list[Any]:
        found: list[Any] = []
        # Through C, for the reason that `read_headers` gives.
        remaining = map(Message.headers, map(attrgetter("_message"), jobs))
        while len(found) < len(jobs):
            try:
                found.extend(remaining)
            except SystemError:
                self._mark_unreadable(jobs[len(found)])
                found.append(None)
        return found

    def _mark_unreadable(self, job: Job[Partition]) -> None:
        origin = Origin(job.topic, job.partition, job.offset, job.timestamp)
        job._message = _UnreadableHeaders(job.key, job.value, (), origin)
        self._log.report(job, "DecodeError", _UnreadableHeaders.WHY, None, "headers unreadable")


def _beside_value(job: Job[Partition], headers: Sequence[Header] | None) -> int:
    return len(job.key or b"") + sum(len(name) + len(value or b"") for name, value in headers or ())


class _UnreadableHeaders(StoredMessage):
    """The client fails on such a name, and asking it twice is not safe."""

    WHY = "a header's name is not UTF-8, so the record's headers cannot be read"

    def headers(self) -> Sequence[Header]:
        raise DecodeError(self.WHY)
