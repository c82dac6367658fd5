"""Run the user's shell command for a record: the value on stdin, the rest in KPCTL_* variables."""

import base64
import os
import signal
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from typing import IO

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


class Shell:
    """Whatever a command starts is killed when it exits or times out, and by `close`."""

    def __init__(self, text: str, timeout: float | None) -> None:
        self._text, self._timeout = text, timeout
        self._running: set[int] = set()
        self._closed = False
        self._environment = dict(os.environb)
        for name in (b"KPCTL_KEY", b"KPCTL_KEY_B64"):
            self._environment.pop(name, None)

    def call(self, record: Record, stdout: IO[bytes] | None = None) -> str:
        """Returns the end of its stderr. Raises what its exit status means, unless that is 0."""
        # Files, since a pipe would tie the call to whatever the command leaves running.
        with tempfile.TemporaryFile() as stdin, tempfile.TemporaryFile() as stderr:
            stdin.write(record.value or b"")
            stdin.seek(0)
            child = subprocess.Popen(
                self._text,
                shell=True,
                stdin=stdin,
                stdout=stdout,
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
        return said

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
