"""Call the handler for each job, and report what became of it."""

import math
import os
import select
import stat
from collections import deque
from inspect import isawaitable
from itertools import starmap
from types import CoroutineType
from typing import Any

from kpctl.outcomes import BatchFailure, Retry
from kpctl.pipeline.breadcrumbs import NO_CALL, Crumb
from kpctl.pipeline.gate import Gate
from kpctl.pipeline.job import Failure, Job, Results
from kpctl.pipeline.route import Handler, Route
from kpctl.pipeline.waiters import Waiter
from kpctl.sends import Send, pending_sends
from kpctl.shell import CommandFailed
from kpctl.telemetry.logs import get_logger

Jobs = list[Job[Any]]
_Sends = list[Send]
_Again = tuple[Job[Any], float]
"""A job to call again, and the seconds to wait first."""
_PIPE_ERRORS = (BrokenPipeError, CommandFailed)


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
        handled, complete = self._results.handled.append, self._waiter.complete
        for job in run:
            while (not gate.active or await self._admit([job])) and job.feed.live:
                crumb[0] = job.feed.code
                crumb[1] = job.position
                try:
                    result = handler(job)
                    if result is not None and (
                        type(result) is CoroutineType or isawaitable(result)
                    ):
                        await complete(result)
                    if sends:
                        if not (self._blocking or gate.watches_outcomes):
                            self._unacknowledged.append((job, self._take_sends()))
                            break
                        await self._acknowledged(self._take_sends())
                except BaseException as error:
                    if not (again := self._fail(job, error)):
                        break
                else:
                    handled(job)
                    if gate.watches_outcomes:
                        gate.report(self, None, self._waiter.now())
                    break
                [job] = await self._sit_out([again])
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
            again = list(filter(None, starmap(self._fail, errors.items())))
            errors.clear()  # this frame is in their tracebacks, and the cycle would keep the batch
            if passed and self._gate.watches_outcomes:
                self._gate.report(self, None, self._waiter.now())
            if again:
                parts.append(await self._sit_out(again))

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
            is_about_all = isinstance(error, Retry) or self._policy.classify(error)[0] == "fatal"
            return dict.fromkeys(batch, error) if is_about_all or len(batch) == 1 else None
        return errors

    def _fail(self, job: Job[Any], error: BaseException) -> _Again | None:
        """Reports the failure. Returns the next attempt, if it is this worker's to make."""
        gate = self._gate
        self._sends.clear()
        if isinstance(error, _PIPE_ERRORS) and _stdout_is_unread():
            get_logger().info("stopping: nothing reads stdout any more")
            gate.close()  # as with `| head`, or every record left would become a dead letter
        counts = not gate.tripped
        verdict = self._policy.judge(error, job.attempt, counts=counts)
        attempts = job.attempt if counts or verdict.delay is None else job.attempt - 1
        in_place = self._blocking and verdict.delay is not None
        failure = Failure(job, error, verdict, attempts, in_place)
        # Stopping may itself be why the call failed, so that failure is not held against it.
        if not gate.closed or verdict.kind in ("omitted", "fatal"):
            self._results.failed.append(failure)
        if verdict.kind == "fatal":
            gate.close()
        if gate.watches_outcomes:
            gate.report(self, verdict.kind, self._waiter.now())
        return (failure.next_job(), verdict.delay or 0) if in_place else None

    async def _sit_out(self, again: list[_Again]) -> Jobs:
        self._crumb[0] = NO_CALL
        jobs = [job for job, _ in again]
        await self._waiter.wait(0)  # without a backoff, a task would never let the others run
        await self._rest(max(delay for _, delay in again), jobs)
        return jobs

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
            self._gate.report(self, "omitted", self._waiter.now())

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
