"""Write dead letters to a file that appears only when it is complete."""

import gzip
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Event
from typing import IO, Any

from kpctl.dlq.archive.lines import encode_line
from kpctl.dlq.archive.reading import STANDARD_STREAM, is_gzip, read_export
from kpctl.dlq.queue import DeadLetterQueue
from kpctl.dlq.scan import Progress, Scan
from kpctl.dlq.selection import Selection
from kpctl.dlq.shape import joined
from kpctl.errors import Refused, StoppedPartway, UsageError
from kpctl.text import plural, printable, printable_json


@dataclass
class Exported:
    path: Path
    count: int
    problem: str | None
    """Set when the file lacks something that the client cannot read."""
    notes: list[str]

    def lines(self) -> list[str]:
        return [f"Exported {plural(self.count, 'dead letter')} to {self.path}"]

    def as_json(self) -> dict[str, Any]:
        return {
            "complete": self.problem is None,
            "exported": self.count,
            "file": printable(str(self.path)),
        }


def export_letters(
    queue: DeadLetterQueue,
    selection: Selection,
    path: Path,
    *,
    force: bool = False,
    progress: Progress | None = None,
    stop: Event | None = None,
) -> Exported:
    """Only its owner can read the file. On any error, and on `stop`, `path` is left as it was."""
    scan = queue.scan(selection, ordered=True, progress=progress, stop=stop)
    unreadable = []
    try:
        if not force:
            _refuse_replacing_last_copy(queue, scan, path)
        with _destination(path) as stored, _packed(stored, path) as file:
            for letters in scan:
                lines = joined(encode_line(x, queue.decoder, queue.topic) for x in letters)
                file.write(printable_json(lines) if stored.isatty() else lines)
                unreadable += [letter.id for letter in letters if letter.headers_unreadable][:5]
            if not scan.complete:
                raise StoppedPartway(f"stopped before the end, so {path} was not written")
    except BrokenPipeError:
        raise
    except OSError as error:
        kind = StoppedPartway if scan.done else UsageError
        raise kind(f"cannot write {path}: {error.strerror}") from None
    problem = None
    if unreadable:
        problem = (
            f"the file lacks the headers of records such as {', '.join(unreadable[:5])}: "
            "one of their names is not UTF-8"
        )
    return Exported(path, scan.matched, problem, scan.notes())


def _refuse_replacing_last_copy(queue: DeadLetterQueue, scan: Scan, path: Path) -> None:
    """As when a script that exports and then purges is run twice."""
    if path == STANDARD_STREAM or not path.is_file():
        return
    with suppress(UsageError):  # not an export
        for old in read_export(path):
            if old.topic != queue.topic.name or old.partition is None or old.offset is None:
                return
            if old.topic_id != queue.topic.id or old.offset not in scan.bounds.get(
                old.partition, ()
            ):
                raise Refused(
                    f"{path} holds dead letters that are no longer in {old.topic}: "
                    "choose another file, or replace it with --force"
                )


@contextmanager
def _destination(path: Path) -> Iterator[IO[bytes]]:
    if path == STANDARD_STREAM:
        yield sys.stdout.buffer
    elif path.exists() and not path.is_file():
        with path.open("wb") as device:
            yield device
    else:
        target = path.resolve()
        descriptor, name = tempfile.mkstemp(".partial", ".kpctl-", target.parent)
        try:
            with os.fdopen(descriptor, "wb") as file:
                yield file
                file.flush()
                os.fsync(descriptor)
            Path(name).replace(target)
        finally:
            Path(name).unlink(missing_ok=True)


@contextmanager
def _packed(stored: IO[bytes], path: Path) -> Iterator[IO[bytes] | gzip.GzipFile]:
    if is_gzip(path):
        with gzip.GzipFile("", "wb", compresslevel=1, fileobj=stored) as file:
            yield file
    else:
        yield stored
