"""Set checked records aside in a private temporary file, to send once all have passed."""

import tempfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from typing import IO, Any, Generic, TypeVar

import msgspec

from kpctl.errors import UsageError

T = TypeVar("T")
# An import sends each batch as one transaction, which must be short.
_BATCH_RECORDS = 2000
_BATCH_BYTES = 8_000_000


class NoRoom(UsageError):
    """The temporary folder is full, or cannot be written to."""


class Spool(Generic[T]):
    """`add` every record, then `flush`; either may raise `NoRoom`. Then read it, and close it."""

    def __init__(self, kind: Any, *, compressed: bool) -> None:
        """`kind` is `T`: any type that msgspec reads."""
        self._decode = msgspec.msgpack.Decoder(list[kind]).decode
        self._level = zlib.Z_BEST_SPEED if compressed else zlib.Z_NO_COMPRESSION
        self._file: IO[bytes] | None = None
        self._stored_sizes: list[int] = []
        self._batch: list[T] = []
        self._batch_bytes = 0

    def add(self, record: T, size: int) -> None:
        self._batch.append(record)
        self._batch_bytes += size
        if len(self._batch) == _BATCH_RECORDS or self._batch_bytes > _BATCH_BYTES:
            self.flush()

    def flush(self) -> None:
        packed = zlib.compress(msgspec.msgpack.encode(self._batch), self._level)
        self._batch, self._batch_bytes = [], 0
        try:
            self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
            self._stored_sizes.append(self._file.write(packed))
            self._file.flush()
        except OSError as error:
            where = tempfile.tempdir or "a temporary folder"
            raise NoRoom(f"cannot write to {where}: {error.strerror}; set TMPDIR") from None

    def batches(self) -> Iterator[list[T]]:
        if self._file:
            self._file.seek(0)
            for size in self._stored_sizes:
                yield self._decode(zlib.decompress(self._file.read(size)))

    def close(self) -> None:
        if self._file:
            with suppress(OSError):  # it tries again to write what found no room
                self._file.close()
