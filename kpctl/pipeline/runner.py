"""Run something that calls handlers: on a thread of its own, until it ends or is stopped."""

import signal
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import copy_context
from dataclasses import dataclass, replace
from typing import Self

from kpctl.errors import StoppedPartway, UsageError
from kpctl.garbage import collecting_rarely
from kpctl.pipeline.options import Options, Until
from kpctl.telemetry.logs import get_logger
from kpctl.telemetry.snapshot import Counts, Snapshot
from kpctl.telemetry.telemetry import Telemetry
from kpctl.units import to_seconds

_ABORT_PATIENCE = 2.0
_WATCH_INTERVAL = 0.1


@dataclass(frozen=True)
class Summary:
    handled: int = 0
    omitted: int = 0
    retried: int = 0
    deadlettered: int = 0


class CutShort(StoppedPartway):
    """A stop did not see everything through. What was running is uncommitted, and will repeat."""


class Aborted(CutShort):
    """Stopped at once."""

    exit_code = 130


class Runner(ABC):
    """Runs once. Every method may be called from any thread."""

    def __init__(self, options: Options, closing_time: float) -> None:
        self.options, self.closing_time = options, closing_time
        self._gate = options.gate()
        self._aborted = threading.Event()
        self._counts: dict[str, Counts] = {}
        self._stop_patience = to_seconds(options.drain_timeout) + closing_time
        self._thread: threading.Thread | None = None
        self._abandoned = False
        self._error: BaseException | None = None

    @abstractmethod
    def snapshot(self) -> Snapshot:
        """Counts, lag and health, as they are now."""

    @abstractmethod
    def _work(self, until: Until) -> None: ...

    def run(
        self, *, until_drained: bool = False, max_records: int | None = None, once: bool = False
    ) -> Summary:
        """Blocks until a stop, or until the given end. Raises `KpctlError` when it cannot go on.

        On the main thread, SIGINT, SIGTERM and SIGHUP stop it, and SIGUSR1 pauses and resumes.
        """
        with self._signals():
            self.start(until_drained=until_drained, max_records=max_records, once=once)
            return self.wait()

    def start(
        self, *, until_drained: bool = False, max_records: int | None = None, once: bool = False
    ) -> Self:
        """Like `run`, but returns at once and leaves signals alone. `wait` gives the result."""
        if self._thread:
            raise UsageError("this consumer has already run: make a new one")
        if max_records is not None and max_records < 1:
            raise UsageError("--max-records must be 1 or more")
        until = Until(drained=until_drained or once, max_records=max_records, once=once)
        self._thread = threading.Thread(
            target=copy_context().run, args=[self._guarded, until], name="kpctl-poll", daemon=True
        )
        self._thread.start()
        return self

    def wait(self) -> Summary:
        """Blocks until the run has ended, and raises what ended it early."""
        self._join()
        error, self._error = self._error, None
        if error:
            raise error
        return self.summary

    def stop(self) -> None:
        """Begin to stop: running calls finish and are committed. Does not block."""
        self._gate.close()

    def abort(self) -> None:
        """Stop without waiting for running calls. What is finished is still committed."""
        self._aborted.set()
        self._gate.abandon()

    def pause(self) -> None:
        """Start no more calls, and stay in the group."""
        self._gate.pause(True)

    def resume(self) -> None:
        self._gate.pause(False)

    def close(self) -> None:
        """Stop, wait, and raise an error that `wait` has not. Safe to call twice."""
        self.stop()
        self.wait()

    def become_member(self, telemetry: Telemetry, members: int) -> None:
        """Before the start, in each of a supervisor's processes: they share the rate."""
        rate = self.options.rate and self.options.rate / members
        self.options = replace(self.options, telemetry=telemetry, rate=rate)
        self._gate = self.options.gate()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def running(self) -> bool:
        return self._thread is not None and self._thread.is_alive()

    @property
    def summary(self) -> Summary:
        rows = [(c.handled, c.omitted, c.retried, c.deadlettered) for c in self._counts.values()]
        return Summary(*map(sum, zip(*rows, strict=True)))

    @property
    def _paused_by(self) -> str | None:
        return "signal" if self._gate.paused else "breaker" if self._gate.tripped else None

    @property
    def _is_connecting(self) -> bool:
        return False

    def _guarded(self, until: Until) -> None:
        try:
            if not self._gate.closed:
                with collecting_rarely():
                    self._work(until)
        except BaseException as error:
            self._error = error
        if self._aborted.is_set() and not self._error:
            self._error = Aborted("stopped at once: unfinished records will be read again")

    def _join(self) -> None:
        """A client that has lost its cluster can block for a minute, so a stop has a deadline."""
        deadline = float("inf")
        while self._thread and self._thread.is_alive() and not self._abandoned:
            self._thread.join(_WATCH_INTERVAL)
            now = time.monotonic()
            if self._gate.closed:
                patience = _ABORT_PATIENCE if self._aborted.is_set() else self._stop_patience
                deadline = min(deadline, now + patience)
            if now > deadline:
                self._abandoned = True
                self._gate.abandon()
                kind = Aborted if self._aborted.is_set() else CutShort
                self._error = kind(
                    "stopped while starting: no record was read"
                    if self._is_connecting
                    else "stopped before the last commit was confirmed: records may repeat"
                )

    @contextmanager
    def _signals(self) -> Iterator[None]:
        if threading.current_thread() is not threading.main_thread():
            yield
            return
        stops = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
        # Under nohup, a hang-up is to be ignored.
        wanted = [n for n in stops if n != signal.SIGHUP or signal.getsignal(n) != signal.SIG_IGN]
        before = {n: signal.signal(n, self._on_signal) for n in [*wanted, signal.SIGUSR1]}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)

    def _on_signal(self, number: int, _frame: object) -> None:
        if number == signal.SIGUSR1:
            self._gate.pause(not self._gate.paused)
            get_logger().info("paused" if self._gate.paused else "resumed")
        elif number == signal.SIGINT and (self._gate.closed or self._is_connecting):
            self.abort()
        else:
            self.stop()
            get_logger().info("stopping once running calls finish; SIGINT now stops at once")
