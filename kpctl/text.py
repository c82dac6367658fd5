"""Make record contents safe to put on a terminal."""

_NAMED = {"\n": "\\n", "\r": "\\r", "\t": "\\t"}


def printable(text: str, *, multiline: bool = False) -> str:
    """`text` with control and invisible characters spelt out. `multiline` keeps lines and tabs."""
    if text.isprintable():
        return text
    kept = "\n\t" if multiline else ""
    return text.translate(
        {ord(char): _spell(char) for char in set(text) if not (char.isprintable() or char in kept)}
    )


def _spell(char: str) -> str:
    return _NAMED.get(char) or char.encode("unicode_escape").decode()


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"
