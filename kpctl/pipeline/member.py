"""One process of `--processes`: it runs a consumer, obeys its supervisor and reports to it."""

import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from typing import TYPE_CHECKING, NamedTuple

from kpctl.errors import KpctlError
from kpctl.pipeline.runner import Runner
from kpctl.telemetry.background import repeating
from kpctl.telemetry.snapshot import Snapshot
from kpctl.telemetry.telemetry import Telemetry
from kpctl.telemetry.timings import Timings

if TYPE_CHECKING:
    from prometheus_client import Metric

SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1)
"""Blocked while a member starts: a terminal or a service manager sends them to every process."""

_REPORT_INTERVAL = 0.25


class Report(NamedTuple):
    snapshot: Snapshot
    timings: Timings
    metrics: "Sequence[Metric]"


class Ending(NamedTuple):
    """A member's last word. One that exits without it is to be replaced."""

    error: KpctlError | None


@dataclass(frozen=True, kw_only=True)
class _Unpublished(Telemetry):
    """Measures as the settings say, and leaves listening and pushing to the supervisor."""

    sources: list[Callable[[], Timings]] = field(default_factory=lambda: [Timings])

    @contextmanager
    def publishing(
        self, snapshot: object, timings: Callable[[], Timings], others: object = None
    ) -> Iterator[None]:
        self.sources.append(timings)
        yield


def run_member(
    make: Callable[[], Runner], members: int, until_drained: bool, paused: bool, pipe: Connection
) -> None:
    try:
        member = _Member(make(), members, pipe)
        member.run(until_drained, paused)
    except KpctlError as error:
        ending = Ending(error)
    else:
        if member.terminated:
            raise SystemExit(128 + signal.SIGTERM)
        ending = Ending(None)
    with suppress(OSError):
        pipe.send(ending)


class _Member:
    def __init__(self, runner: Runner, members: int, pipe: Connection) -> None:
        self.terminated = False
        self._runner, self._pipe = runner, pipe
        self._telemetry = _Unpublished(**vars(runner.options.telemetry))
        runner.become_member(self._telemetry, members)

    def run(self, until_drained: bool, paused: bool) -> None:
        # Not SIG_IGN, which a handler's own children would inherit.
        for number in SIGNALS:
            signal.signal(number, self._on_signal)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, SIGNALS)
        if paused:
            self._runner.pause()
        threading.Thread(target=self._obey, name="kpctl-orders", daemon=True).start()
        with repeating(self._report, _REPORT_INTERVAL, "kpctl-reports"):
            self._runner.start(until_drained=until_drained).wait()

    def _on_signal(self, number: int, _frame: object) -> None:
        """The rest are the supervisor's to act on, or a member would hear each twice."""
        if number == signal.SIGTERM:
            self.terminated = True
            self._runner.stop()

    def _obey(self) -> None:
        """Each order names a method of the runner. A supervisor's death closes the pipe."""
        with suppress(EOFError, OSError):
            while True:
                getattr(self._runner, self._pipe.recv())()
        self._runner.stop()

    def _report(self) -> None:
        metrics: Sequence[Metric] = ()
        if self._telemetry.measuring:
            from prometheus_client import REGISTRY

            metrics = list(REGISTRY.collect())
        with suppress(OSError):
            self._pipe.send(Report(self._runner.snapshot(), self._telemetry.sources[-1](), metrics))
