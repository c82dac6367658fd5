"""One dead letter in words. The text is not yet safe for a terminal."""

import re
from collections.abc import Iterator

from kpctl.codecs.display import Decoded, Decoder
from kpctl.dlq.letter import DeadLetter
from kpctl.dlq.shape import error_line
from kpctl.dlq.times import format_age, iso_time
from kpctl.text import plural

_FRAME = re.compile(r'\s+(File "|at )')
_ROW = 16
_DOTTED = bytes(byte if 32 <= byte < 127 else ord(".") for byte in range(256))


def facts(letter: DeadLetter, decoder: Decoder) -> list[tuple[str, str]]:
    """Labels and values, for what is known."""
    key = decoder.key(letter.key, letter.headers)
    time = iso_time(letter.timestamp)
    known = {
        "Id": letter.id,
        "State": letter.state or "unknown",
        "Time": time and f"{time} ({format_age(letter.timestamp)})",
        "Origin": _origin(letter),
        "Group": letter.group,
        "Attempts": letter.attempts,
        "Replays": letter.replays or None,
        "Replay of": letter.replay_of,
        "Dialect": letter.dialect,
        "Cause": letter.cause,
        "Error": error_line(letter.error_type, letter.error_message) or None,
        "Key": key.text if key.is_json else quoted(letter.key),
    }
    return [(label, str(value)) for label, value in known.items() if value is not None]


def quoted(data: bytes | None) -> str:
    """A key or a header's value. Quotes keep null, empty and the text `null` apart."""
    if data is None:
        return "(null)"
    try:
        text = data.decode()
    except UnicodeDecodeError:
        return f"(hex) {data.hex(' ')}"
    return f'"{text}"' if text else "(empty)"


def preview(decoded: Decoded) -> str:
    """A key or a value, for a table's cell."""
    if decoded.kind == "base64":
        return f"(base64) {decoded.text}"
    return decoded.text or ("(null)" if decoded.kind == "null" else "(empty)")


def describe_value(data: bytes | None, decoded: Decoded) -> str:
    """Such as `json, 120 bytes`."""
    if not data:
        return "null: a tombstone" if data is None else "empty: 0 bytes"
    kind = "binary" if decoded.kind == "base64" else decoded.kind
    return f"{kind}, {plural(len(data), 'byte')}" + (f"; {decoded.note}" if decoded.note else "")


def is_frame(line: str) -> bool:
    """Whether a line of a Python or Java trace names a place in the code."""
    return _FRAME.match(line) is not None


def hex_dump(data: bytes) -> Iterator[str]:
    for start in range(0, len(data), _ROW):
        row = data[start : start + _ROW]
        yield f"{start:08x}  {row.hex(' '):<{_ROW * 3}} |{row.translate(_DOTTED).decode()}|"


def _origin(letter: DeadLetter) -> str:
    parts = [letter.origin_topic or "unknown topic"]
    place = {
        "partition": letter.origin_partition,
        "offset": letter.origin_offset,
        "written": iso_time(letter.origin_timestamp),
    }
    return ", ".join(parts + [f"{name} {at}" for name, at in place.items() if at is not None])
