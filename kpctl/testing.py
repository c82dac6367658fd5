"""Run a handler and its policy over given records, with no broker and no real waiting."""

import heapq
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any, NamedTuple

from kpctl.codecs.json import write_json
from kpctl.pipeline.job import Failure, Feed, Job
from kpctl.pipeline.options import Options
from kpctl.pipeline.policy import Policy
from kpctl.pipeline.rehearsal import Rehearsal, as_jobs, rehearse
from kpctl.pipeline.route import Handler, Route
from kpctl.record import Record

__all__ = ["Failed", "Outcome", "run"]

MOST_RETRIES = 10_000
"""Of one record. Past it, endless retries are taken never to end."""


class Failed(NamedTuple):
    record: Record
    error: BaseException
    delay: float | None = None
    """Seconds until the next attempt, for a retry."""


@dataclass
class Outcome:
    handled: list[Record] = field(default_factory=list)
    omitted: list[Record] = field(default_factory=list)
    retried: list[Failed] = field(default_factory=list)
    """One for each failed call that led to another."""
    deadlettered: list[Failed] = field(default_factory=list)
    fatal: Failed | None = None
    """What stopped the run, leaving the remaining records uncalled."""
    seconds: float = 0
    """How long the skipped waits would have taken."""


def run(
    handler: Handler | Route,
    records: Iterable[Any],
    *,
    policy: Policy | None = None,
    options: Options | None = None,
) -> Outcome:
    """Each record is a `Record`, or a value: bytes, text, None, or anything to write as JSON.

    Give a `Route` for batches, middleware or a timeout. Calls are made one at a time.
    """
    route = handler if isinstance(handler, Route) else Route("topic", handler)
    options = options or Options()
    topic = route.topic_names[0]
    jobs = as_jobs(_as_record(given, topic, offset) for offset, given in enumerate(records))
    with rehearse(replace(route, policy=policy or route.policy), options) as rehearsal:
        return _Run(rehearsal, options).through(jobs)


def _as_record(given: Any, topic: str, offset: int) -> Record:
    if isinstance(given, Record):
        return given
    if not isinstance(given, bytes | None):
        given = given.encode() if isinstance(given, str) else write_json(given)
    return Record(given, topic=topic, offset=offset)


class _Run:
    def __init__(self, rehearsal: Rehearsal, options: Options) -> None:
        self._rehearsal, self._hooks = rehearsal, options.hooks
        self._outcome = Outcome()
        self._retry_topic: list[tuple[float, int, Job[Feed]]] = []
        self._arrivals = count()
        rehearsal.clock.on_wait = self._collect

    def through(self, jobs: list[Job[Feed]]) -> Outcome:
        rehearsal, waiting, backlog = self._rehearsal, self._retry_topic, deque(jobs)
        while (backlog or waiting) and not rehearsal.gate.closed:
            if not backlog:
                rehearsal.clock.elapsed = max(rehearsal.clock.elapsed, waiting[0][0])
                while waiting and waiting[0][0] <= rehearsal.clock.elapsed:
                    backlog.append(heapq.heappop(waiting)[2])
            rehearsal.call(
                [backlog.popleft() for _ in range(min(rehearsal.run_size, len(backlog)))]
            )
            self._collect()
        self._outcome.seconds = rehearsal.clock.elapsed
        return self._outcome

    def _collect(self) -> None:
        handled, failures = self._rehearsal.take_reports()
        for job in handled:
            self._outcome.handled.append(job)
            self._announce(self._hooks.on_success, job)
        for failure in failures:
            self._failed(failure)

    def _failed(self, failure: Failure[Feed]) -> None:
        job, error = failure.job, failure.error
        kind, delay = failure.verdict.kind, failure.verdict.delay
        outcome, failed = self._outcome, Failed(job, error, delay)
        if kind == "omitted":
            outcome.omitted.append(job)
        elif kind == "fatal":
            outcome.fatal = failed
        elif delay is None:
            outcome.deadlettered.append(failed)
            self._announce(self._hooks.on_dead_letter, job, error)
        elif job.attempt > MOST_RETRIES or len(outcome.retried) > 100 * MOST_RETRIES:
            raise AssertionError(f"{job!r} is retried without end") from error
        else:
            outcome.retried.append(failed)
            self._announce(self._hooks.on_retry, job, error)
            if not failure.in_place:
                due = self._rehearsal.clock.elapsed + delay
                heapq.heappush(self._retry_topic, (due, next(self._arrivals), failure.next_job()))

    def _announce(self, hook: Callable[..., Any] | None, *arguments: Any) -> None:
        """Unlike the consumer, this lets a hook's error through: a test wants to see it."""
        if hook:
            self._rehearsal.loop.complete(hook(*arguments))
