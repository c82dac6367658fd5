"""Send lines of input as records: the work of `kpctl produce`."""

import codecs
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from itertools import chain
from typing import BinaryIO

from kpctl.codecs.json import read_exact_json
from kpctl.codecs.schemas.registry import Registry
from kpctl.codecs.schemas.schema import Schema
from kpctl.codecs.spool import NoRoom, Spool
from kpctl.errors import ClusterError, KpctlError, UsageError
from kpctl.headers import Header
from kpctl.kafka.client import KafkaError
from kpctl.kafka.cluster import Cluster
from kpctl.kafka.sending import Sender, batch_bytes_for, delivery_error
from kpctl.kafka.settings import MAX_RECORD_BYTES
from kpctl.outcomes import DecodeError

_COUNTING = threading.Lock()
_Line = tuple[int, bytes | None, bytes | None]
"""Its number, key and value."""
_Encode = Callable[[bytes], bytes] | None


@dataclass(frozen=True)
class LineFormat:
    key: bytes | None = None
    key_separator: bytes | None = None
    key_field: str | None = None
    empty_as_null: bool = False
    headers: Sequence[Header] = ()
    partition: int | None = None
    schema: Schema | None = None

    def __post_init__(self) -> None:
        if [self.key, self.key_separator, self.key_field].count(None) < 2:
            raise UsageError("give only one of --key, --key-separator and --key-field")
        if self.key_separator == b"" or self.key_field == "":
            raise UsageError("--key-separator and --key-field cannot be empty")
        if self.empty_as_null and not self.key_separator:
            raise UsageError("--empty-as-null needs --key-separator, since blank lines are skipped")


@dataclass
class Tally:
    """Kept up to date, so that it is true however the sending ends."""

    topic: str
    last_line: int = 0
    """The last line that was queued."""
    failed: int = 0
    sent: int = 0
    problem: KpctlError | None = None
    """The first thing that went wrong, naming its line."""

    def report(self, line: int, error: KafkaError | None, _: object) -> None:
        # The sender's thread and a flush can both be reporting.
        with _COUNTING:
            if error is None:
                self.sent += 1
                return
            self.failed += 1
            if not self.problem:
                self.problem = ClusterError(f"line {line}: {delivery_error(error, self.topic)}")


def send_lines(
    cluster: Cluster, registry: Registry, source: BinaryIO, form: LineFormat, tally: Tally
) -> None:
    """Stops at the first bad line or failed delivery, and waits for what is under way.

    Input that can be read twice is checked first, so that a bad line in a file sends nothing.
    """
    topic, headers = tally.topic, list(form.headers)
    batch_bytes = batch_bytes_for(cluster, topic)
    encode = registry.encoder(topic, form.schema).json if form.schema else None
    with (
        _checked(source, form, encode) as lines,
        closing(Sender(cluster, batch_bytes, linger_ms=10)) as sender,
    ):
        sender.prepare(topic)
        try:
            for number, key, value in lines:
                if tally.problem:
                    break
                report = partial(tally.report, number)
                sender.send(topic, value, key, headers, form.partition, report)
                tally.last_line = number
        except UsageError as error:
            tally.problem = tally.problem or error


@contextmanager
def _checked(source: BinaryIO, form: LineFormat, encode: _Encode) -> Iterator[Iterator[_Line]]:
    lines = _parse(source, form, encode)
    if not source.seekable():
        yield lines
        return
    start = source.tell()
    with closing(Spool[_Line](_Line, compressed=False)) as spool:
        # Encoding is slow enough to be worth the disk. Other lines are quicker to read again.
        if encode and _set_aside(lines, spool):
            yield chain.from_iterable(spool.batches())
            return
    deque(lines, maxlen=0)
    source.seek(start)
    yield _parse(source, form, encode)


def _set_aside(lines: Iterator[_Line], spool: Spool[_Line]) -> bool:
    """Whether there was room for all."""
    try:
        for line in lines:
            _, key, value = line
            spool.add(line, len(key or b"") + len(value or b""))
        spool.flush()
    except NoRoom:
        return False
    return True


def _parse(source: BinaryIO, form: LineFormat, encode: _Encode) -> Iterator[_Line]:
    for number, line in enumerate(iter(partial(source.readline, MAX_RECORD_BYTES), b""), 1):
        try:
            if len(line) == MAX_RECORD_BYTES:
                raise DecodeError("it is longer than 100 MB")
            value = (_first(line) if number == 1 else line).removesuffix(b"\n").removesuffix(b"\r")
            if not value or value.isspace():
                continue
            key = form.key
            if form.key_separator:
                key, found, value = value.partition(form.key_separator)
                if not found:
                    raise DecodeError("it has no --key-separator")
            elif form.key_field:
                key = _key_in(read_exact_json(value), form.key_field)
            if form.empty_as_null:
                key = key or None
            if form.empty_as_null and not value:
                yield number, key, None
            else:
                yield number, key, encode(value) if encode else value
        except DecodeError as error:
            raise UsageError(f"line {number}: {error}") from None


def _first(line: bytes) -> bytes:
    """Refuses a file whose lines would all be cut in the wrong places."""
    if line.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) and b"\0" in line:
        raise DecodeError("the input is UTF-16; save it as UTF-8")
    if b"\r" in line.rstrip() and not line.endswith(b"\n"):
        raise DecodeError("the lines end in CR alone; save them with LF or CRLF")
    return line.removeprefix(codecs.BOM_UTF8)


def _key_in(document: object, field: str) -> bytes | None:
    found = document
    for name in [field] if isinstance(found, dict) and field in found else field.split("."):
        if not isinstance(found, dict) or name not in found:
            raise DecodeError(f"it has no field {field}")
        found = found[name]
    if found is not None and type(found) not in (str, int, Decimal):
        raise DecodeError(f"its field {field} must be text or a number to be the key")
    return None if found is None else str(found).encode()
