"""Turn workers' reports into forwards, counts, hooks and finished offsets."""

import time
from collections import Counter, deque
from collections.abc import Sequence
from itertools import groupby, islice
from operator import attrgetter
from typing import Any

from kpctl.errors import StoppedPartway
from kpctl.headers import Header
from kpctl.kafka.cluster import Cluster
from kpctl.kafka.partitioner import keep_partition
from kpctl.outcomes import DecodeError
from kpctl.pipeline.envelope import failure_headers
from kpctl.pipeline.explanation import explain
from kpctl.pipeline.forwarding import Forward, Forwarder, ForwardError
from kpctl.pipeline.hooks import Announcer, Hook, Hooks
from kpctl.pipeline.job import Failure, Job, Results, take_all
from kpctl.pipeline.partition import Partition
from kpctl.pipeline.policy import Verdict
from kpctl.pipeline.topology import Topology
from kpctl.telemetry.logs import FailureLog
from kpctl.telemetry.snapshot import Counts
from kpctl.telemetry.telemetry import Instruments

_feed, _position = attrgetter("feed"), attrgetter("position")
_job, _error = attrgetter("job"), attrgetter("error")
_feed_and_topic = attrgetter("job.feed", "topic")
_Failures = list[Failure[Partition]]


class Parked(Exception):
    """An operator sent the record to the dead-letter topic without a call."""


def _fate(failure: Failure[Partition]) -> object:
    """Failures that share one are settled together."""
    job, verdict = failure.job, failure.verdict
    return job.feed, job.feed.stream_of(job), verdict.kind, verdict.delay is None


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
        self.log = FailureLog()
        self._stopper: BaseException | None = None

    @property
    def stopper(self) -> BaseException | None:
        return self._stopper or self.forwarder.hopeless or self._results.crash

    def collect(self) -> None:
        if self._results.handled:
            self._handled(take_all(self._results.handled))
        for _, alike in groupby(take_all(self._results.failed), _fate):
            self._failed(list(alike))
        self.forwarder.serve()
        for jobs in take_all(self._announced):
            jobs[0].feed.settling -= len(jobs)
            self._finish(jobs)
        self.log.tick()

    def close(self) -> None:
        self.forwarder.close()
        self.log.flush()

    def _handled(self, handled: list[Job[Partition]]) -> None:
        for _, group in groupby(handled, _feed):
            jobs = list(group)
            for counts, amount in self._tally(jobs):
                counts.handled += amount
            if hook := self._hooks.on_success:
                self._announce_then_finish(hook, [(job,) for job in jobs], jobs)
            else:
                self._finish(jobs)

    def _failed(self, failures: _Failures) -> None:
        first = failures[0]
        job, kind = first.job, first.verdict.kind
        counts = self._counts_of(job)
        if kind == "omitted":
            counts.omitted += len(failures)
            self._finish(list(map(_job, failures)))
            return
        counts.failed += len(failures)
        self._log_some(failures)
        if kind == "fatal":
            said = explain(first.error)
            self._stop(job, f"its handler raised {said.type}: {said.message}")
        elif first.in_place:
            self._count_retries(failures)
        elif job.feed.owned:
            self._send_on(failures)

    def _log_some(self, failures: _Failures) -> None:
        outcome = self._outcome(failures[0].verdict)
        for error_type, amount in Counter(map(type, map(_error, failures))).items():
            examples = (failure for failure in failures if type(failure.error) is error_type)
            for failure in islice(examples, self.log.count(error_type.__name__, outcome, amount)):
                said = explain(failure.error)
                trace = None if failure.verdict.kind == "unretriable" else said.trace
                self.log.write(failure.job, said.type, said.message, trace, outcome)

    def _outcome(self, verdict: Verdict) -> str:
        if verdict.kind == "fatal":
            return "stop"
        return "dead letter" if verdict.delay is None else "retry"

    def _count_retries(self, failures: _Failures) -> None:
        """For retries that have no forward to wait for."""
        self._counts_of(failures[0].job).retried += len(failures)
        if hook := self._hooks.on_retry:
            self._announcer.announce(hook, [(f.job, f.error) for f in failures])

    def _send_on(self, failures: _Failures) -> None:
        first, now, send = failures[0], time.time(), self.forwarder.send
        feed, is_retry = first.job.feed, first.verdict.delay is not None
        stream, hook = feed.stream_of(first.job), self._hook_for(is_retry)
        topic = stream.retry_topic if is_retry else stream.deadletter_topic
        width = self._topics[topic].partitions
        for failure in failures:
            job, error = failure.job, failure.error
            if (carried := self._carried(job, error)) is None:
                continue
            headers = failure_headers(failure, carried, now)
            partition = keep_partition(job._message.partition(), width)
            feed.settling += 1
            send(Forward(job, is_retry, error if hook else None, topic, partition, headers))

    def _hook_for(self, is_retry: bool) -> Hook | None:
        return self._hooks.on_retry if is_retry else self._hooks.on_dead_letter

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
            alike = list(group)
            partition.settling -= len(alike)
            if not acknowledged:
                continue
            jobs, is_retry = list(map(_job, alike)), alike[0].is_retry
            for counts, amount in self._tally(jobs):
                if is_retry:
                    counts.retried += amount
                else:
                    counts.deadlettered += amount
            if hook := self._hook_for(is_retry):
                self._announce_then_finish(hook, [(f.job, f.error) for f in alike], jobs)
            else:
                self._finish(jobs)

    def _forward_failed(self, forward: Forward, error: ForwardError) -> None:
        job = forward.job
        self.log.report(job, type(error).__name__, str(error), None, "forward failed")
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
