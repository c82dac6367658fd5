"""A supervisor's hold on one member, and on those that replace it."""

import multiprocessing
import signal
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import TYPE_CHECKING

from kpctl.pipeline.member import Ending, Report, run_member
from kpctl.pipeline.runner import Runner

if TYPE_CHECKING:
    from prometheus_client import Metric

# A fork would copy the Kafka client's locks without its threads.
_CONTEXT = multiprocessing.get_context("spawn")
_EXIT_PATIENCE = 5.0


@dataclass
class Seat:
    number: int
    process: BaseProcess | None = None
    pipe: Connection | None = None
    report: Report | None = None
    metrics: "Sequence[Metric]" = ()
    """The handler's own. They outlive the member, to be in the last push."""
    ending: Ending | None = None
    started: float = 0
    crashes: int = 0
    """In a row, each soon after a start."""
    next_start: float = 0
    _kill_at: float = float("inf")

    def start(
        self, make: Callable[[], Runner], members: int, until_drained: bool, paused: bool
    ) -> None:
        pipe, theirs = _CONTEXT.Pipe()
        with theirs:
            process = _CONTEXT.Process(
                target=run_member,
                args=(make, members, until_drained, paused, theirs),
                name=f"kpctl-member-{self.number}",
            )
            process.start()
        self.process, self.pipe, self.ending = process, pipe, None
        self.started, self._kill_at = time.monotonic(), float("inf")

    def order(self, method: str) -> None:
        if self.pipe:
            with suppress(OSError):
                self.pipe.send(method)

    def listen(self) -> str | None:
        """Takes in what the member has said. Once, when it has exited, returns how."""
        if not self.process:
            return None
        # Read first, so that nothing said before the exit is missed.
        code = self.process.exitcode
        self._read()
        if code is None:
            if time.monotonic() > self._kill_at:
                self.process.kill()
            return None
        self.kill()
        return signal.strsignal(-code) if code < 0 else f"exit status {code}"

    def kill(self) -> None:
        if self.process:
            self.process.kill()
            self.process.join()
            self.process = None
        self._hang_up()

    def _read(self) -> None:
        try:
            while self.pipe and self.pipe.poll():
                if isinstance(said := self.pipe.recv(), Report):
                    self.report, self.metrics = said, said.metrics
                else:
                    self.ending = said
                    self._hang_up()
        except (EOFError, OSError):
            self._hang_up()

    def _hang_up(self) -> None:
        if self.pipe:
            self.pipe.close()
            self.pipe = None
            # A thread that a handler left running would keep the process for ever.
            self._kill_at = time.monotonic() + _EXIT_PATIENCE
