"""A route's workers: threads for a plain handler, tasks for an async one."""

import threading
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import Future
from contextvars import copy_context
from typing import Any

from kpctl.pipeline.breadcrumbs import Crumb
from kpctl.pipeline.gate import Gate
from kpctl.pipeline.job import Results
from kpctl.pipeline.route import Handler, Route
from kpctl.pipeline.scheduling import LANES, WorkQueue
from kpctl.pipeline.tasks import EventLoop, TaskWaiter
from kpctl.pipeline.waiters import ThreadWaiter, Waiter, run_blocking
from kpctl.pipeline.worker import Jobs, Worker
from kpctl.references import is_async
from kpctl.units import to_seconds

LONGEST_RUN = 512
_RUN_SECONDS = 0.005
_RUN_SECONDS_AMONG_THREADS = 0.05
"""There a hand-over costs more, and a retry that falls due can go to another thread."""

AfterRun = Callable[[Jobs, Waiter], Awaitable[None]]


class Crew:
    """Add jobs to `queue` and take their reports from `results`. Closing the gate ends the crew."""

    def __init__(
        self, route: Route, handler: Handler, gate: Gate, results: Results[Any], loop: EventLoop
    ) -> None:
        self._route, self._handler, self._gate = route, handler, gate
        self._results, self._loop = results, loop
        # One worker takes jobs in order anyway, and needs no lanes.
        lanes = LANES[route.order] if route.concurrency > 1 else None
        batch_wait = to_seconds(route.batch_wait) if route.batch_size else 0
        mixed = route.concurrency == 1 or route.batch_size is not None
        self.queue = WorkQueue(lanes, batch_wait, mixed=mixed)
        self._latest: Waiter | None = None
        self._break_due = 0.0
        self._waiters: list[Waiter] = []
        self._tasks: list[Future[None]] = []
        gate.on_change.append(self.wake_all)

    def start(
        self,
        crumbs: Iterator[Crumb],
        after_run: AfterRun | None = None,
    ) -> None:
        """Workers inherit the caller's context. `after_run` makes each run one call."""
        on_loop = is_async(self._handler)
        for _ in range(self._route.concurrency):
            waiter = TaskWaiter(self._loop) if on_loop else ThreadWaiter(self._loop)
            self._waiters.append(waiter)
            worker = Worker(
                self._route, self._handler, self._gate, self._results, waiter, next(crumbs)
            )
            work = self._work(worker, waiter, after_run)
            if on_loop:
                self._tasks.append(self._loop.spawn(work))
            else:
                run = copy_context().run
                name = "kpctl-worker"
                threading.Thread(
                    target=run, args=[run_blocking, work], name=name, daemon=True
                ).start()

    def wake_all(self) -> None:
        for waiter in self._waiters:
            waiter.wake()

    def cancel(self) -> None:
        """Cancel the async calls that are still running. The gate must be closed first."""
        for task in self._tasks:
            task.cancel()

    async def _work(self, worker: Worker, waiter: Waiter, after_run: AfterRun | None) -> None:
        most = self._route.batch_size or 1
        among_threads = self._route.concurrency > 1 and isinstance(waiter, ThreadWaiter)
        brief = _RUN_SECONDS_AMONG_THREADS if among_threads else _RUN_SECONDS
        try:
            while not self._gate.closed:
                run, patience = self.queue.take(waiter, most)
                if not run:
                    self._results.attention.set()
                    await waiter.wait(patience)
                    continue
                took = await worker.process(run)
                if after_run:
                    await after_run(run, waiter)
                elif not self._route.batch_size:
                    # Short runs for a slow handler, so that a retry that falls due is next.
                    most = min(len(run) * 2, LONGEST_RUN) if took < brief else most // 2 or 1
                if self._tasks and self._hogs_the_loop(waiter):
                    await waiter.wait(0)
        except Exception as error:
            self._results.crash = error
        finally:
            self.queue.leave(waiter)
            self._results.attention.set()

    def _hogs_the_loop(self, waiter: Waiter) -> bool:
        """A handler that never suspends would starve every other task."""
        now = waiter.now()
        is_hogging = self._latest is waiter and now > self._break_due
        if is_hogging or self._latest is not waiter:
            self._latest, self._break_due = waiter, now + _RUN_SECONDS
        return is_hogging
