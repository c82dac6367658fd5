"""JSON, with every digit kept. Nesting past the interpreter's recursion limit is refused.

msgspec reads it, because orjson turns an integer past 64 bits into a float.
"""

import re
from collections.abc import Callable
from decimal import Decimal
from itertools import accumulate
from typing import Any

import msgspec

from kpctl.outcomes import DecodeError

_decode = msgspec.json.Decoder().decode
_decode_exactly = msgspec.json.Decoder(float_hook=Decimal).decode
_skim = msgspec.json.Decoder(msgspec.Raw).decode
_ERRORS = (msgspec.DecodeError, UnicodeError, RecursionError, ArithmeticError)

_BRACKETS = re.compile(r'"(?:[^"\\]++|\\.)*+"|([\[\]{}])')
_STEP = {"": 0, "[": 1, "{": 1, "]": -1, "}": -1}
_DEEPEST_INDENT = 40

write_json: Callable[[Any], bytes] = msgspec.json.Encoder(decimal_format="number").encode


def read_json(data: bytes | None) -> Any:
    if data is None:
        raise DecodeError("the value is null, not JSON")
    try:
        return _decode(data)
    except _ERRORS as error:
        raise _not_json(error) from None


def read_exact_json(data: bytes) -> Any:
    """Fractions are `Decimal`s."""
    try:
        return _decode_exactly(data)
    except _ERRORS as error:
        raise _not_json(error) from None


def check_json(data: bytes) -> None:
    """Raises `DecodeError`. It accepts numbers that no float holds, such as 1e400."""
    try:
        _skim(data.decode())
    except _ERRORS as error:
        raise _not_json(error) from None


def is_json(text: str) -> bool:
    try:
        _skim(text)
    except _ERRORS:
        return False
    return True


def indent_json(text: str) -> str:
    """Lay out valid JSON, unless it is so deep that the result would be mostly spaces."""
    depths = accumulate(map(_STEP.__getitem__, _BRACKETS.findall(text)))
    return text if max(depths, default=0) > _DEEPEST_INDENT else msgspec.json.format(text)


def _not_json(error: Exception) -> DecodeError:
    deep = isinstance(error, RecursionError)
    reason = "it is nested too deeply" if deep else str(error).removeprefix("JSON is malformed: ")
    return DecodeError(f"the value is not JSON: {reason}")
