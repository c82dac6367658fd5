"""Call the handler for each job, and report what became of it."""

import math
import os
import select
import stat
from collections import deque
from concurrent.futures import Future
from inspect import isawaitable
from typing import Any

from kpctl.outcomes import BatchFailure, Retry
from kpctl.pipeline.breadcrumbs import NO_CALL, Crumb
from kpctl.pipeline.gate import Gate
from kpctl.pipeline.job import Failure, Job, Results
from kpctl.pipeline.policy import Kind
from kpctl.pipeline.route import Handler, Route
from kpctl.pipeline.waiters import Waiter
from kpctl.sends import pending_sends
from kpctl.shell import CommandFailed
from kpctl.telemetry.logs import get_logger

Jobs = list[Job[Any]]
_Sends = list[Future[Any]]


class Worker:
    """A job that gets no report stays unfinished: that is how a stop uses up no attempt."""

    def __init__(
        self,
        route: Route,
        handler: Handler,
        gate: Gate,
        results: Results[Any],
        waiter: Waiter,
        crumb: Crumb,
    ) -> None:
        self._handler, self._gate, self._results = handler, gate, results
        self._waiter, self._crumb = waiter, crumb
        self._policy = route.policy
        self._batched = route.batch_size is not None
        self._blocking = route.policy.retry_mode == "blocking"
        self._sends: _Sends = []
        # Where no later call depends on it, a run waits once for all that its calls sent.
        self._unacknowledged: deque[tuple[Job[Any], _Sends]] = deque()

    async def process(self, run: Jobs) -> float:
        """Returns the seconds spent on calls, without the wait for what they sent."""
        scope = pending_sends.set(self._sends)
        started = self._waiter.now()
        await (self._call_batch(run) if self._batched else self._call_each(run))
        took = self._waiter.now() - started
        self._crumb[0] = NO_CALL
        if self._unacknowledged:
            await self._await_sends()
        pending_sends.reset(scope)
        return took

    async def _await_sends(self) -> None:
        while self._unacknowledged:
            job, sends = self._unacknowledged.popleft()
            try:
                await self._acknowledged(sends)
            except BaseException as error:
                self._fail(job, error)
            else:
                self._results.handled.append(job)

    async def _call_each(self, run: Jobs) -> None:
        handler, gate, crumb, sends = self._handler, self._gate, self._crumb, self._sends
        handled = self._results.handled.append
        for job in run:
            while (not gate.active or await self._admit([job])) and job.feed.live:
                crumb[0] = job.feed.code
                crumb[1] = job.position
                try:
                    if (result := handler(job)) is not None and isawaitable(result):
                        await self._waiter.complete(result)
                    if sends:
                        if not (self._blocking or gate.watches_outcomes):
                            self._unacknowledged.append((job, self._take_sends()))
                            break
                        await self._acknowledged(self._take_sends())
                except BaseException as error:
                    failures = [self._fail(job, error)]
                else:
                    handled(job)
                    if gate.watches_outcomes:
                        gate.report(self, None, self._waiter.now())
                    break
                if not (again := await self._sit_out(failures)):
                    break
                job = again[0]
            else:
                self._stand_down()

    async def _call_batch(self, batch: Jobs) -> None:
        """Halves a failing batch until each failure has a record."""
        parts = [batch]
        while parts and not self._gate.closed:
            part = parts.pop()
            if self._gate.tripped and len(part) > 1:
                parts += [part[1:], part[:1]]
                continue
            admitted = not self._gate.active or await self._admit(part)
            if not admitted or not (part := [job for job in part if job.feed.live]):
                self._stand_down()
                continue
            errors = await self._errors_of(part)
            if errors is None:
                self._stand_down()
                middle = len(part) // 2
                parts += [part[middle:], part[:middle]]
                continue
            passed = [job for job in part if job not in errors] if errors else part
            self._results.handled.extend(passed)
            failures = [self._fail(job, error) for job, error in errors.items()]
            errors.clear()
            if passed and self._gate.watches_outcomes:
                self._gate.report(self, None, self._waiter.now())
            if again := await self._sit_out(failures):
                parts.append(again)

    async def _errors_of(self, batch: Jobs) -> dict[Job[Any], BaseException] | None:
        """None when the batch failed without saying which records did."""
        self._crumb[0], self._crumb[1] = batch[0].feed.code, batch[0].position
        try:
            errors: dict[Job[Any], BaseException] = {}
            try:
                if isawaitable(result := self._handler(list(batch))):
                    await self._waiter.complete(result)
            except BatchFailure as named:
                errors = _match(named, batch)
            await self._acknowledged(self._take_sends())
        except BaseException as error:
            self._sends.clear()
            is_about_all = isinstance(error, Retry) or self._policy.classify(error)[0] is Kind.FATAL
            return dict.fromkeys(batch, error) if is_about_all or len(batch) == 1 else None
        return errors

    def _fail(self, job: Job[Any], error: BaseException) -> Failure[Any]:
        gate = self._gate
        self._sends.clear()
        if isinstance(error, BrokenPipeError | CommandFailed) and _stdout_is_unread():
            get_logger().info("stopping: nothing reads stdout any more")
            gate.close()  # as with `| head`, or every record left would become a dead letter
        counts = not gate.tripped
        verdict = self._policy.judge(error, job.attempt, counts=counts)
        attempts = job.attempt if counts or verdict.delay is None else job.attempt - 1
        in_place = self._blocking and verdict.delay is not None
        failure = Failure(job, error, verdict, attempts, in_place)
        # Stopping may itself be why the call failed, so that failure is not held against it.
        if not gate.closed or verdict.kind in (Kind.OMITTED, Kind.FATAL):
            self._results.failed.append(failure)
        if verdict.kind is Kind.FATAL:
            gate.close()
        if gate.watches_outcomes:
            gate.report(self, verdict.kind, self._waiter.now())
        return failure

    async def _sit_out(self, failures: list[Failure[Any]]) -> Jobs:
        """Waits out the backoff of those that are retried in place, and returns them."""
        kept = [failure for failure in failures if failure.in_place]
        # The caller's frame is in their tracebacks, and that cycle would hold on to its records.
        failures.clear()
        if not kept:
            return []
        self._crumb[0] = NO_CALL
        again = [failure.next_job() for failure in kept]
        await self._waiter.wait(0)  # without a backoff, a task would never let the others run
        await self._rest(max(failure.verdict.delay or 0 for failure in kept), again)
        return again

    async def _admit(self, jobs: Jobs) -> bool:
        gate, waiter = self._gate, self._waiter
        self._crumb[0] = NO_CALL
        await self._await_sends()
        has_turn = False
        while self._is_wanted(jobs):
            if not has_turn and not (gate.paused or gate.tripped):
                has_turn = True
                await self._rest(gate.reserve(len(jobs), waiter.now()), jobs)
            elif seconds := gate.enter(self, waiter.now()):
                has_turn = False  # or all who waited would start at once, whatever the rate
                await waiter.wait(None if seconds == math.inf else seconds)
            else:
                return True
        return False

    def _stand_down(self) -> None:
        """Hand back the breaker's probe, if this worker has it, with nothing learnt."""
        if self._gate.watches_outcomes:
            self._gate.report(self, Kind.OMITTED, self._waiter.now())

    async def _rest(self, seconds: float, jobs: Jobs) -> None:
        until = self._waiter.now() + seconds
        while (remaining := until - self._waiter.now()) > 0 and self._is_wanted(jobs):
            await self._waiter.wait(remaining)

    def _is_wanted(self, jobs: Jobs) -> bool:
        return not self._gate.closed and any(job.feed.live for job in jobs)

    def _take_sends(self) -> _Sends:
        taken = self._sends[:]
        del self._sends[: len(taken)]
        return taken

    async def _acknowledged(self, sends: _Sends) -> None:
        for delivery in sends:
            await self._waiter.result_of(delivery)


def _stdout_is_unread() -> bool:
    stdout = select.poll()
    stdout.register(1, select.POLLOUT)
    is_broken = any(events & (select.POLLERR | select.POLLHUP) for _, events in stdout.poll(0))
    return is_broken and stat.S_ISFIFO(os.fstat(1).st_mode)


def _match(named: BatchFailure, batch: Jobs) -> dict[Job[Any], BaseException]:
    """By coordinates where middleware gave the handler copies. Raises `named` for a stranger."""
    members = set(batch)
    if members.issuperset(named.errors):
        return {job: named.errors[job] for job in batch if job in named.errors}
    errors = {(r.topic, r.partition, r.offset): error for r, error in named.errors.items()}
    places = {job: (job.topic, job.partition, job.offset) for job in batch}
    if not errors.keys() <= set(places.values()):
        raise named
    return {job: errors[place] for job, place in places.items() if place in errors}
