"""JSON, with every digit kept. Nesting deeper than 1,024 levels is refused."""

import re
from typing import Any

import orjson

from kpctl.outcomes import DecodeError

_JSON_STARTS = frozenset(bytes([byte]) for byte in b'{["-0123456789tfn \t\r\n')
_STRING = r'"(?:[^"\\]++|\\.)*+"?'
_STRING_OR_NUMBER = re.compile(
    rf"({_STRING})|-?(?:0|[1-9][0-9]*+)(?:\.[0-9]++)?(?:[eE][+-]?[0-9]++)?".encode()
)
_LAYOUT = re.compile(rf"{_STRING}|\{{\}}|\[\]|[{{}}\[\],:]|\s+")
_DEEPEST_INDENT = 40


def read_json(data: bytes | None) -> Any:
    if data is None:
        raise DecodeError("the value is null, not JSON")
    try:
        return orjson.loads(data)
    except orjson.JSONDecodeError as error:
        raise DecodeError(f"the value is not JSON: {error}") from None


def is_json(data: bytes) -> bool:
    return data[:1] in _JSON_STARTS and json_problem(data) is None


def json_problem(data: bytes) -> str | None:
    """What keeps `data` from being JSON, if anything."""
    try:
        orjson.loads(data)
    except orjson.JSONDecodeError as error:
        if "infinity" not in error.msg:
            return str(error)
        # 1e400 is JSON, though no float holds it.
        return json_problem(_STRING_OR_NUMBER.sub(lambda m: m[1] or b"0".ljust(len(m[0])), data))
    return None


def indent_json(text: str) -> str:
    """Lay out valid JSON without parsing its numbers."""
    depth = 0

    def lay_out(found: re.Match[str]) -> str:
        nonlocal depth
        token = found[0]
        if token in ("}", "]"):
            depth -= 1
            return "\n" + "  " * min(depth, _DEEPEST_INDENT) + token
        if token in ("{", "[", ","):
            depth += token != ","
            return token + "\n" + "  " * min(depth, _DEEPEST_INDENT)
        return ": " if token == ":" else token.strip()

    return _LAYOUT.sub(lay_out, text)
