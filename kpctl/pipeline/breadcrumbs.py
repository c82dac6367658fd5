"""Find the record that killed the process.

Each worker writes the call it is making into a mapped file, which costs two stores and outlives
any crash. The next start on the same disk reports the files that no process holds.
"""

import fcntl
import hashlib
import json
import mmap
import tempfile
from array import array
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TypeAlias

from platformdirs import user_cache_path

from kpctl.telemetry.logs import get_logger

Crumb: TypeAlias = "memoryview[int] | list[int]"
"""A feed's code and a job's position."""

NO_CALL = -1


def feed_code(topic_index: int, partition: int) -> int:
    return topic_index << 32 | partition


def unrecorded() -> Iterator[Crumb]:
    while True:
        yield [NO_CALL, 0]


@contextmanager
def breadcrumbs(consumer: str, topics: Sequence[str], workers: int) -> Iterator[Iterator[Crumb]]:
    """A crumb for each worker. `consumer` tells this cluster and group from others."""
    prefix = hashlib.sha256(consumer.encode()).hexdigest()[:16]
    with ExitStack() as stack:
        try:
            folder = user_cache_path("kpctl") / "calls"
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            for path in folder.glob(f"{prefix}-*"):
                _report_if_dead(path)
            file = stack.enter_context(tempfile.NamedTemporaryFile(prefix=f"{prefix}-", dir=folder))
            fcntl.flock(file, fcntl.LOCK_EX)
            header = json.dumps(list(topics)).encode()
            header += b" " * (7 - len(header) % 8) + b"\n"
            file.write(header + array("q", [NO_CALL, 0] * workers).tobytes())
            file.flush()
            slots = memoryview(mmap.mmap(file.fileno(), 0))[len(header) :].cast("q")
            crumbs: Iterator[Crumb] = (slots[2 * n : 2 * n + 2] for n in range(workers))
        except OSError as error:
            get_logger().debug("a crash will leave no record of its call", error=str(error))
            crumbs = unrecorded()
        yield crumbs


def _report_if_dead(path: Path) -> None:
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            topics = json.loads(file.readline())
            numbers = array("q", file.read())
            path.unlink()
    except (BlockingIOError, FileNotFoundError, ValueError):
        return  # its process is alive, or only now starting
    records = [
        f"{topics[code >> 32]}:{code & 0xFFFFFFFF}:{position}"
        for code, position in zip(numbers[::2], numbers[1::2], strict=True)
        if code != NO_CALL
    ]
    if records:
        get_logger().warning(
            "the last run died during a handler call; if it does again on the same record, "
            "dead-letter that record with --park",
            records=records,
        )
