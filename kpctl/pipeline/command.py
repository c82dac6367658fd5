"""A shell command as a handler."""

import base64
import os
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from kpctl.errors import UsageError
from kpctl.outcomes import Fatal, HandlerTimeout, Omit, Unretriable
from kpctl.record import Record

STDERR_TAIL = 1500
LONGEST_KEY = 64_000
"""Linux refuses to start a program with a variable much longer than this, once in base64."""

_MEANINGS: dict[int, type[Exception]] = {
    65: Unretriable,
    79: Omit,
    78: Fatal,
    126: Fatal,
    127: Fatal,
}


class CommandFailed(Exception):
    """The command's exit status has no other meaning. Retriable."""


@dataclass(frozen=True)
class Command:
    """Runs `text` in `sh` for each record: the value on stdin, the rest in KPCTL_* variables."""

    text: str

    def __post_init__(self) -> None:
        if not self.text.strip():
            raise UsageError("the command to run is empty")

    def __call__(self, record: Record) -> None:
        with self.running(None) as call:
            call(record)

    @contextmanager
    def running(self, timeout: float | None) -> Iterator[Callable[[Record], None]]:
        """A handler whose children are all killed when the block ends."""
        children = _Children(self.text, timeout)
        try:
            yield children.call
        finally:
            children.close()


class _Children:
    def __init__(self, text: str, timeout: float | None) -> None:
        self._text, self._timeout = text, timeout
        self._running: set[int] = set()
        self._closed = False
        self._environment = dict(os.environb)
        for name in (b"KPCTL_KEY", b"KPCTL_KEY_B64"):
            self._environment.pop(name, None)

    def call(self, record: Record) -> None:
        # Files, since a pipe would tie the call to whatever the command leaves running.
        with tempfile.TemporaryFile() as stdin, tempfile.TemporaryFile() as stderr:
            stdin.write(record.value or b"")
            stdin.seek(0)
            child = subprocess.Popen(
                self._text,
                shell=True,
                stdin=stdin,
                stderr=stderr,
                env=self._environment | _variables(record),
                # Its own group to kill, and out of reach of the terminal's Ctrl-C.
                start_new_session=True,
            )
            status = self._wait(child)
            stderr.seek(max(stderr.seek(0, os.SEEK_END) - STDERR_TAIL, 0))
            said = stderr.read().decode(errors="replace").strip()
        if status:
            ending = f"killed by signal {-status}" if status < 0 else f"exit status {status}"
            raise _MEANINGS.get(status, CommandFailed)(said or ending)
        if said:
            record.log.info("the command wrote to stderr", stderr=said)

    def close(self) -> None:
        self._closed = True
        for pid in list(self._running):
            _kill_group(pid)

    def _wait(self, child: subprocess.Popen[bytes]) -> int:
        overdue = threading.Event()

        def give_up() -> None:
            overdue.set()
            _kill_group(child.pid)

        self._running.add(child.pid)
        if self._closed:
            _kill_group(child.pid)
        # `wait(timeout)` polls, which would add milliseconds to every call.
        timer = threading.Timer(self._timeout, give_up) if self._timeout else None
        if timer:
            timer.daemon = True
            timer.start()
        try:
            status = child.wait()
        finally:
            if timer:
                timer.cancel()
            _kill_group(child.pid)
            self._running.discard(child.pid)
        if status and self._timeout and overdue.is_set():
            raise HandlerTimeout(self._timeout, "the command")
        return status


def _variables(record: Record) -> dict[bytes, bytes]:
    variables = {
        b"KPCTL_TOPIC": record.topic.encode(),
        b"KPCTL_PARTITION": b"%d" % record.partition,
        b"KPCTL_OFFSET": b"%d" % record.offset,
        b"KPCTL_ATTEMPT": b"%d" % record.attempt,
    }
    if (key := record.key) is not None and len(key) <= LONGEST_KEY:
        variables[b"KPCTL_KEY_B64"] = base64.b64encode(key)
        if b"\0" not in key:
            variables[b"KPCTL_KEY"] = key
    # Without OpenTelemetry loaded there is no trace, and loading it is slow.
    if "opentelemetry.trace" in sys.modules:
        from kpctl.telemetry.propagation import trace_to_headers

        variables |= {name.upper().encode(): value for name, value in trace_to_headers() if value}
    return variables


def _kill_group(pid: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, signal.SIGKILL)
