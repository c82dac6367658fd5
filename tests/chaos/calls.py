"""The handlers' own log: a mapped file for each process, which outlives SIGKILL."""

import mmap
import struct
import time
from functools import partial
from itertools import count
from typing import NamedTuple

_ENTRY = struct.Struct("<IHB??IQ")
_ROOM = 8_000_000 * _ENTRY.size
_CHUNK = 10_000 * _ENTRY.size


class Call(NamedTuple):
    number: int
    partition: int
    attempt: int
    is_copy: bool
    succeeded: bool
    checksum: int
    at: int
    """Microseconds. It is written last, so an entry that a kill cut short has none."""


class CallLog:
    def __init__(self, path):
        with path.open("w+b") as file:
            file.truncate(_ROOM)
            self._map = mmap.mmap(file.fileno(), 0)
        self._slots = count(0, _ENTRY.size)

    def add(self, *fields):
        _ENTRY.pack_into(self._map, next(self._slots), *fields, time.time_ns() // 1000)


def read_calls(path):
    if not path.exists():
        return
    with path.open("rb") as file:
        for chunk in iter(partial(file.read, _CHUNK), b""):
            if not chunk.strip(b"\0"):
                return
            entries = map(Call._make, _ENTRY.iter_unpack(chunk))
            yield from (call for call in entries if call.at >> 48)
