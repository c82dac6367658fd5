"""Turn workers' reports into forwards, counts, hooks and finished offsets."""

import math
import time
from collections import deque
from collections.abc import Sequence
from itertools import groupby
from operator import attrgetter
from typing import Any

from kpctl.errors import StoppedPartway
from kpctl.headers import Header
from kpctl.kafka.cluster import Cluster
from kpctl.kafka.partitioner import keep_partition
from kpctl.outcomes import DecodeError
from kpctl.pipeline.envelope import dead_letter_headers, retry_headers
from kpctl.pipeline.explanation import explain
from kpctl.pipeline.forwarding import Forward, Forwarder, ForwardError
from kpctl.pipeline.hooks import Announcer, Hook, Hooks
from kpctl.pipeline.job import Failure, Job, Results, take_all
from kpctl.pipeline.partition import Partition
from kpctl.pipeline.policy import Kind
from kpctl.pipeline.topology import Topology
from kpctl.telemetry.logs import FailureLog
from kpctl.telemetry.snapshot import Counts
from kpctl.telemetry.telemetry import Instruments

_feed, _position = attrgetter("feed"), attrgetter("position")
_failure, _job = attrgetter("failure"), attrgetter("job")
_feed_and_topic = attrgetter("failure.job.feed", "topic")


class Parked(Exception):
    """An operator sent the record to the dead-letter topic without a call."""


class Settlement:
    """Runs on the polling thread. `stopper` is set when a report means the consumer must stop."""

    def __init__(
        self,
        cluster: Cluster,
        topology: Topology,
        counts: dict[str, Counts],
        results: Results[Partition],
        hooks: Hooks,
        announcer: Announcer,
        instruments: Instruments,
    ) -> None:
        self.last_record = time.monotonic()
        self.forwarder = Forwarder(
            cluster, topology.max_bytes, self._forwarded, self._forward_failed, instruments.on_send
        )
        self._topics, self._counts, self._results = topology.topics, counts, results
        self._hooks, self._announcer = hooks, announcer
        self._restamp = instruments.forward_headers
        self._announced: deque[Sequence[Job[Partition]]] = deque()
        self._log = FailureLog()
        self._stopper: BaseException | None = None

    @property
    def stopper(self) -> BaseException | None:
        return self._stopper or self.forwarder.hopeless or self._results.crash

    def collect(self) -> None:
        if self._results.handled:
            self._handled(take_all(self._results.handled))
        for failure in take_all(self._results.failed):
            self._failed(failure)
        self.forwarder.serve()
        for jobs in take_all(self._announced):
            jobs[0].feed.settling -= len(jobs)
            self._finish(jobs)
        self._log.tick()

    def close(self) -> None:
        self.forwarder.close()
        self._log.flush()

    def _handled(self, handled: list[Job[Partition]]) -> None:
        for _, group in groupby(handled, _feed):
            jobs = list(group)
            for counts, amount in self._tally(jobs):
                counts.handled += amount
            if hook := self._hooks.on_success:
                self._announce_then_finish(hook, [(job,) for job in jobs], jobs)
            else:
                self._finish(jobs)

    def _failed(self, failure: Failure[Partition]) -> None:
        job, kind = failure.job, failure.verdict.kind
        counts = self._counts_of(job)
        if kind is Kind.OMITTED:
            counts.omitted += 1
            self._finish([job])
            return
        counts.failed += 1
        if self._log.count(type(failure.error).__name__, outcome := self._outcome(failure)):
            said = explain(failure.error)
            trace = None if kind is Kind.UNRETRIABLE else said.trace
            self._log.write(job, said.type, said.message, trace, outcome)
        if kind is Kind.FATAL:
            said = explain(failure.error)
            self._stop(job, f"its handler raised {said.type}: {said.message}")
        elif failure.in_place:
            self._count_retry(failure)
        elif job.feed.owned:
            self._send_on(failure)

    def _outcome(self, failure: Failure[Partition]) -> str:
        kind, delay = failure.verdict
        return "stop" if kind is Kind.FATAL else "dead letter" if delay is None else "retry"

    def _count_retry(self, failure: Failure[Partition]) -> None:
        """For a retry that has no forward to wait for."""
        self._counts_of(failure.job).retried += 1
        if self._hooks.on_retry:
            self._announcer.announce(self._hooks.on_retry, [(failure.job, failure.error)])

    def _send_on(self, failure: Failure[Partition]) -> None:
        job, error, (kind, delay), attempts, _ = failure
        if (carried := self._carried(job, error)) is None:
            return
        stream = job.feed.stream_of(job)
        if delay is None:
            topic = stream.deadletter_topic
            headers = dead_letter_headers(job, carried, attempts, explain(error), kind)
        else:
            topic, due = stream.retry_topic, math.ceil((time.time() + delay) * 1000)
            headers = retry_headers(job, carried, attempts, due)
        job.feed.settling += 1
        partition = keep_partition(job.partition, self._topics[topic].partitions)
        self.forwarder.send(Forward(failure, topic, partition, headers))

    def _carried(self, job: Job[Partition], error: BaseException) -> Sequence[Header] | None:
        try:
            headers = job._message.headers() or ()
        except DecodeError:
            if isinstance(error, Parked):
                return ()
            place = f"{job.feed.topic.name}:{job.feed.number}:{job.position}"
            self._stop(
                job,
                "it failed, and has a header name that is not UTF-8 and cannot be copied; "
                f"--park {place} dead-letters it without its headers",
            )
            return None
        return self._restamp(job, headers) if self._restamp else headers

    def _forwarded(self, forwards: list[Forward], acknowledged: bool) -> None:
        for (partition, _), group in groupby(forwards, _feed_and_topic):
            failures = list(map(_failure, group))
            partition.settling -= len(failures)
            if not acknowledged:
                continue
            jobs, is_retry = list(map(_job, failures)), failures[0].verdict.delay is not None
            for counts, amount in self._tally(jobs):
                if is_retry:
                    counts.retried += amount
                else:
                    counts.deadlettered += amount
            if hook := self._hooks.on_retry if is_retry else self._hooks.on_dead_letter:
                self._announce_then_finish(hook, [(f.job, f.error) for f in failures], jobs)
            else:
                self._finish(jobs)

    def _forward_failed(self, forward: Forward, error: ForwardError) -> None:
        job = forward.failure.job
        self._log.report(job, type(error).__name__, str(error), None, "forward failed")
        if self._hooks.on_forward_error:
            self._announcer.announce(self._hooks.on_forward_error, [(job, error)])

    def _announce_then_finish(
        self, hook: Hook, calls: Sequence[tuple[Any, ...]], jobs: Sequence[Job[Partition]]
    ) -> None:
        """Holding the offsets until the hook has run is what bounds a slow hook's backlog."""
        jobs[0].feed.settling += len(jobs)
        self._announcer.announce(hook, calls, lambda: self._announced.append(jobs))

    def _finish(self, jobs: Sequence[Job[Partition]]) -> None:
        jobs[0].feed.tracker.finish(map(_position, jobs))
        self.last_record = time.monotonic()

    def _stop(self, job: Job[Partition], why: str) -> None:
        record = f"record {job.topic}:{job.partition}:{job.offset}"
        self._stopper = self._stopper or StoppedPartway(f"{record} stays uncommitted: {why}")

    def _tally(self, jobs: list[Job[Partition]]) -> list[tuple[Counts, int]]:
        """One partition's jobs, by the main topic that they count for."""
        if len(jobs[0].feed.streams) == 1:
            return [(self._counts_of(jobs[0]), len(jobs))]
        return [(self._counts_of(job), 1) for job in jobs]

    def _counts_of(self, job: Job[Partition]) -> Counts:
        return self._counts[job.feed.stream_of(job).topic]
