"""Spring Cloud Stream's `embeddedHeaders` mode, which keeps headers inside the value.

The value is 0xFF, a one-byte count, the entries, then the payload. An entry is a one-byte length,
the name, a four-byte length and a JSON value.
"""

from collections.abc import Callable
from typing import NamedTuple

import orjson

from kpctl.headers import Header

MAGIC = b"\xff"


class Embedded(NamedTuple):
    headers: list[Header]
    entries: list[bytes]
    """Each header as it was written."""
    payload: bytes

    def without(self, unwanted: Callable[[str], bool]) -> bytes:
        named = zip(self.headers, self.entries, strict=True)
        kept = [entry for (name, _), entry in named if not unwanted(name)]
        return b"".join([MAGIC, bytes([len(kept)]), *kept, self.payload]) if kept else self.payload


def unpack(value: bytes | None) -> Embedded | None:
    """None unless the value is framed that way."""
    if not value or not value.startswith(MAGIC):
        return None
    headers: list[Header] = []
    entries = []
    start = 2
    try:
        for _ in range(value[1]):
            name_end = start + 1 + value[start]
            end = name_end + 4 + int.from_bytes(value[name_end : name_end + 4])
            if end > len(value):
                return None
            content = orjson.loads(value[name_end + 4 : end])
            text = str(content).encode() if isinstance(content, str | int) else None
            headers.append((value[start + 1 : name_end].decode(), text))
            entries.append(value[start:end])
            start = end
    except (IndexError, ValueError):
        return None
    return Embedded(headers, entries, value[start:])
