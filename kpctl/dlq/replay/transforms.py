"""Change a record on its way back, with the user's function or command."""

import os
import signal
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import msgspec

from kpctl.dlq.dialects.resend import Resend
from kpctl.dlq.letter import DeadLetter
from kpctl.errors import UsageError
from kpctl.outcomes import Omit
from kpctl.record import Record

Transform = Callable[[Record], object]
"""Returns the new value as bytes, text, a dict or a list, or a whole new `Record`.

Raising `Omit` leaves the dead letter open and is no failure.
"""

_COMMAND_TIMEOUT = 60.0


class TransformFailed(Exception):
    """The dead letter stays open."""


def apply_transform(transform: Transform, letter: DeadLetter, copy: Resend) -> Resend:
    """Raises `TransformFailed`, or lets `Omit` through."""
    record = _ExactRecord(
        copy.value,
        key=copy.key,
        headers=copy.headers,
        topic=letter.origin_topic or letter.message.topic(),
        partition=letter.origin_partition or 0,
        offset=letter.origin_offset or 0,
        timestamp=letter.origin_timestamp or letter.timestamp,
        group=letter.group,
    )
    try:
        changed = transform(record)
        if changed is record:
            return copy
        if not isinstance(changed, Record):
            return copy._replace(value=_as_value(changed))
        return copy._replace(
            key=_nullable(changed.key),
            value=_nullable(changed.value),
            headers=[(str(name), _nullable(value)) for name, value in changed.headers],
        )
    except (Omit, TransformFailed):
        raise
    except (Exception, SystemExit) as error:
        raise TransformFailed(f"{type(error).__name__}: {error}") from error


def transform_name(transform: Transform) -> str:
    """For the plan and the ledger. A command's text stays out of both, as it may hold a secret."""
    if isinstance(transform, Edited):
        return "edited"
    if isinstance(transform, ShellTransform):
        return "transformed by a command"
    return f"transformed by {getattr(transform, '__name__', type(transform).__name__)}"


@dataclass(frozen=True)
class Edited:
    value: bytes

    def __call__(self, _: Record) -> bytes:
        return self.value


@dataclass(frozen=True)
class ShellTransform:
    """A shell command that reads a value on stdin and prints the new one."""

    text: str

    def __post_init__(self) -> None:
        if not self.text.strip():
            raise UsageError("--transform-exec is empty: give it a command, or leave it out")

    def __call__(self, record: Record) -> bytes | Record:
        value = record.value or b""
        output = self._run(value)
        if not value.endswith(b"\n"):
            output = output.removesuffix(b"\n")  # jq and most other tools add one
        if output == value:
            return record
        if not output:
            raise TransformFailed("the command printed nothing")
        return output

    def _run(self, value: bytes) -> bytes:
        pipe = subprocess.PIPE
        # In a group of its own, Ctrl-C cannot cut it off with half its output printed.
        with subprocess.Popen(
            self.text, shell=True, stdin=pipe, stdout=pipe, stderr=pipe, process_group=0
        ) as process:
            try:
                output, complaint = process.communicate(value, _COMMAND_TIMEOUT)
            except BaseException:
                os.killpg(process.pid, signal.SIGKILL)
                raise
        if process.returncode:
            last_line = complaint.decode(errors="replace").strip().rpartition("\n")[2]
            raise TransformFailed(f"exit status {process.returncode}: {last_line}".rstrip(": "))
        return output


class _Written(float):
    """A number that is written back as it was read, unless arithmetic has replaced it."""

    text: str


def _keep_digits(text: str) -> float:
    number = _Written(text)
    number.text = text
    return number


def _as_written(number: object) -> msgspec.Raw:
    if not isinstance(number, _Written):
        raise TypeError(f"{type(number).__name__} cannot be written as JSON")
    return msgspec.Raw(number.text)


_read_exactly = msgspec.json.Decoder(float_hook=_keep_digits).decode
_write_exactly = msgspec.json.Encoder(enc_hook=_as_written, decimal_format="number").encode


class _ExactRecord(Record):
    """Its JSON survives a round trip with every digit, and still has floats as a handler's does."""

    __slots__ = ()

    def json(self) -> Any:
        return super().json() if self.value is None else _read_exactly(self.value)


def _as_value(returned: object) -> bytes:
    if isinstance(returned, bytes | bytearray):
        return bytes(returned)
    if isinstance(returned, str):
        return returned.encode()
    if isinstance(returned, dict | list):
        return _write_exactly(returned)
    # A forgotten `return` must not become a tombstone.
    raise TransformFailed(f"it returned {type(returned).__name__}, not a value or a Record")


def _nullable(returned: object) -> bytes | None:
    return None if returned is None else _as_value(returned)
