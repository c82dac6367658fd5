"""The real worker with no broker behind it, and a clock that skips every wait."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager

from kpctl.pipeline.breadcrumbs import unrecorded
from kpctl.pipeline.calling import wrap_handler
from kpctl.pipeline.hooks import lifespan
from kpctl.pipeline.job import Failure, Feed, Job, Results, take_all
from kpctl.pipeline.options import Options
from kpctl.pipeline.route import Handler, Route
from kpctl.pipeline.tasks import EventLoop
from kpctl.pipeline.waiters import ThreadWaiter, run_blocking
from kpctl.pipeline.worker import Worker
from kpctl.pipeline.workforce import surroundings
from kpctl.record import Record


class SkippingWaiter(ThreadWaiter):
    def __init__(self, loop: EventLoop) -> None:
        super().__init__(loop, lambda: self.elapsed)
        self.elapsed = 0.0
        self.on_wait: Callable[[], None] = lambda: None

    async def wait(self, seconds: float | None) -> None:
        self.on_wait()
        self.elapsed += seconds or 0


class Rehearsal:
    """Calls the handler on the caller's thread, one call at a time."""

    def __init__(self, route: Route, handler: Handler, options: Options, loop: EventLoop) -> None:
        self.loop = loop
        self.clock = SkippingWaiter(loop)
        self.gate = options.gate()
        self._results: Results[Feed] = Results()
        self.run_size = route.batch_size or 1
        self._worker = Worker(
            route, handler, self.gate, self._results, self.clock, next(unrecorded())
        )

    def call(self, jobs: list[Job[Feed]]) -> None:
        """Takes at most `run_size` jobs."""
        run_blocking(self._worker.process(jobs))

    def take_reports(self) -> tuple[list[Job[Feed]], list[Failure[Feed]]]:
        handled, failures = take_all(self._results.handled), take_all(self._results.failed)
        for failure in failures:
            # On the main thread, Ctrl-C reaches the worker as if the handler had raised it.
            if isinstance(failure.error, KeyboardInterrupt):
                raise failure.error
        return handled, failures


def as_jobs(records: Iterable[Record]) -> list[Job[Feed]]:
    """Each job's `position` is its record's index."""
    jobs = []
    for index, record in enumerate(records):
        jobs.append(job := Job(record._message, index, Feed(record.group)))
        job.attempt = record.attempt
    return jobs


@contextmanager
def rehearse(route: Route, options: Options) -> Iterator[Rehearsal]:
    """Runs the start and stop hooks."""
    route = options.applied_to(route)
    with surroundings(options) as loop, ExitStack() as calls:
        handler = wrap_handler(route, calls)
        with lifespan(options.hooks, loop):
            yield Rehearsal(route, handler, options, loop)
