"""Start the workers for a consumer's routes, with everything their handlers may rely on."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from typing import Any

from kpctl.codecs.schemas.registry import Registry, current_registry
from kpctl.pipeline.breadcrumbs import Crumb
from kpctl.pipeline.calling import wrap_handler
from kpctl.pipeline.crew import AfterRun, Crew
from kpctl.pipeline.gate import Gate
from kpctl.pipeline.hooks import Announcer, lifespan
from kpctl.pipeline.job import Results
from kpctl.pipeline.options import Options
from kpctl.pipeline.route import Middleware, Route
from kpctl.pipeline.tasks import EventLoop


@dataclass(frozen=True)
class Workforce:
    crews: list[Crew]
    """One for each route, in order."""
    results: Results[Any]
    announcer: Announcer


@contextmanager
def surroundings(options: Options) -> Iterator[EventLoop]:
    """What a call needs around it: the schema registry, and a loop in case it is async."""
    with closing(Registry(options.registry)) as registry, closing(EventLoop()) as loop:
        scope = current_registry.set(registry)
        try:
            yield loop
        finally:
            current_registry.reset(scope)


@contextmanager
def workforce(
    routes: Sequence[Route],
    options: Options,
    gate: Gate,
    outermost: Sequence[Middleware],
    crumbs: Iterator[Crumb],
    after_run: AfterRun | None = None,
) -> Iterator[Workforce]:
    """Runs the start and stop hooks. Leaving closes the gate, cancels tasks and kills children."""
    results: Results[Any] = Results()
    with surroundings(options) as loop, ExitStack() as calls:
        crews = []
        for route in routes:
            route = options.applied_to(route, outermost)
            crews.append(Crew(route, wrap_handler(route, calls), gate, results, loop))
        with lifespan(options.hooks, loop), closing(Announcer(loop)) as announcer:
            gate.on_abandon.append(calls.close)
            try:
                for crew in crews:
                    crew.start(crumbs, after_run)
                yield Workforce(crews, results, announcer)
            finally:
                gate.abandon()
                # Not before the last commit: a task that swallows this would look handled.
                for crew in crews:
                    crew.cancel()
