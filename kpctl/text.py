"""Make record contents safe to put on a terminal."""

import json
import re

_NAMED = {"\n": "\\n", "\r": "\\r", "\t": "\\t"}


def printable(text: str, *, multiline: bool = False) -> str:
    """`text` with control and invisible characters spelt out. `multiline` keeps lines and tabs."""
    if text.isprintable():
        return text
    kept = "\n\t" if multiline else ""
    return text.translate(
        {ord(char): _spell(char) for char in set(text) if not (char.isprintable() or char in kept)}
    )


def printable_json(data: bytes | bytearray) -> bytes:
    """The same JSON, without the control and invisible characters that it may hold unescaped."""

    def escape(found: re.Match[str]) -> str:
        return found[0] if found[0].isprintable() else json.dumps(found[0])[1:-1]

    return re.sub(r"[^\0-~]", escape, data.decode()).encode()


def _spell(char: str) -> str:
    return _NAMED.get(char) or char.encode("unicode_escape").decode()


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"
