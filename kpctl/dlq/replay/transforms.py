"""Change a record on its way back, with the user's function or command."""

from collections.abc import Callable
from dataclasses import dataclass
from tempfile import TemporaryFile

from msgspec.structs import replace

from kpctl.codecs.schemas.errors import RegistryUnavailable
from kpctl.codecs.schemas.registry import Registry, current_registry
from kpctl.codecs.schemas.wire import VALUE_HEADER, unframe
from kpctl.dlq.dialects.resend import Resend
from kpctl.dlq.letter import DeadLetter
from kpctl.dlq.replay.values import ExactRecord, TransformFailed, as_bytes
from kpctl.errors import UsageError
from kpctl.outcomes import Fatal, Omit
from kpctl.record import Record
from kpctl.shell import Shell

Transform = Callable[[Record], object]
"""Returns the new value as bytes, text, a dict or a list, or a whole new `Record`.

Raising `Omit` leaves the dead letter open and is no failure. Raising `Fatal` stops the replay.
"""

_COMMAND_TIMEOUT = 60.0


def apply_transform(
    transform: Transform, letter: DeadLetter, copy: Resend, registry: Registry
) -> Resend:
    """Raises `TransformFailed` or `Omit`, and `KpctlError` for what would fail every record."""
    record = ExactRecord(
        copy.value,
        key=copy.key,
        headers=copy.headers,
        topic=letter.origin_topic or letter.message.topic(),
        partition=letter.origin_partition or 0,
        offset=letter.origin_offset or 0,
        timestamp=letter.origin_timestamp or letter.timestamp,
        group=letter.group,
    )
    before = current_registry.set(registry)
    try:
        changed = transform(record)
        return copy if changed is record else _changed_copy(copy, changed, registry)
    except (Omit, TransformFailed, RegistryUnavailable):
        raise
    except Fatal as error:
        raise UsageError(f"the transform cannot go on at {letter.id}: {error}") from None
    except (Exception, SystemExit) as error:
        raise TransformFailed(f"{type(error).__name__}: {error}") from error
    finally:
        current_registry.reset(before)


def _changed_copy(copy: Resend, changed: object, registry: Registry) -> Resend:
    def nullable(part: object) -> bytes | None:
        return None if part is None else as_bytes(part, registry)

    if isinstance(changed, Record):
        headers = [(str(name), nullable(value)) for name, value in changed.headers]
        copy = replace(copy, key=nullable(changed.key), headers=headers)
        if (changed := changed.value) is None:
            return replace(copy, value=None)
    framed = None if copy.value is None else unframe(copy.value, copy.headers, VALUE_HEADER)
    return replace(copy, value=as_bytes(changed, registry, framed))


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


class ShellTransform:
    """A shell command that reads a value on stdin and prints the new one."""

    def __init__(self, text: str) -> None:
        if not text.strip():
            raise UsageError("--transform-exec is empty: give it a command, or leave it out")
        self._shell = Shell(text, _COMMAND_TIMEOUT)

    def __call__(self, record: Record) -> bytes | Record:
        with TemporaryFile() as stdout:
            self._shell.call(record, stdout)
            stdout.seek(0)
            output = stdout.read()
        value = record.value or b""
        if not value.endswith(b"\n"):
            output = output.removesuffix(b"\n")  # jq and most other tools add one
        if output == value:
            return record
        if not output:
            raise TransformFailed("the command printed nothing")
        return output
