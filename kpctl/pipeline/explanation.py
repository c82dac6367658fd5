"""An exception as the text that logs and dead letters carry."""

import os
import sys
import traceback
from functools import lru_cache
from pathlib import Path

from msgspec import Struct

ERROR_BYTES = 8000
"""Type, message and trace together. With the class and the names, they stay within 8 KB."""

_PACKAGE = f"{Path(__file__).parents[1]}{os.sep}"
_DEMO = f"{_PACKAGE}demo{os.sep}"
_TYPE_BYTES = 250
_MESSAGE_BYTES = 2000
_LONGEST_CHAIN = 10
_CAUSED = "\nThe above exception was the direct cause of the following exception:\n\n"
_DURING = "\nDuring handling of the above exception, another exception occurred:\n\n"

_Frame = tuple[str, int, str, None]


class Explanation(Struct, gc=False):
    type: str
    message: str
    trace: str


def explain(error: BaseException) -> Explanation:
    """Never raises, whatever the exception's own methods do."""
    name, message = _headline(error)
    room = ERROR_BYTES - len(name.encode()) - len(message.encode())
    return Explanation(name, message, shorten(_trace(error, name, message), room))


def shorten(text: str, limit: int) -> str:
    """At most `limit` bytes of valid UTF-8, cut in the middle: both ends of a trace matter."""
    if len(text) <= limit and text.isascii():
        return text
    data = text.encode(errors="backslashreplace")
    if len(data) > limit:
        half = (limit - 7) // 2
        data = data[:half] + b" [...] " + data[-half:]
    return data.decode(errors="ignore")


def _headline(error: BaseException) -> tuple[str, str]:
    try:
        message = shorten(str(error), _MESSAGE_BYTES)
    except BaseException:
        message = "<the exception's __str__ raised>"
    return _type_name(type(error).__module__, type(error).__qualname__), message


@lru_cache(maxsize=256)
def _type_name(module: str, name: str) -> str:
    # kpctl's own classes go by the names that handlers import.
    bare = module in ("builtins", "__main__") or module.startswith("kpctl.")
    return shorten(name if bare else f"{module}.{name}", _TYPE_BYTES)


def _trace(error: BaseException, name: str, message: str, depth: int = 1) -> str:
    """Python's own format. `traceback.format_exception` alone costs more than the forward."""
    if isinstance(error, BaseExceptionGroup):
        return "".join(traceback.format_exception(error))
    frames: list[_Frame] = []
    entry = error.__traceback__
    # One exception that is raised for record after record has a traceback without end.
    most = sys.getrecursionlimit()
    while entry and len(frames) < most:
        code = entry.tb_frame.f_code
        # kpctl's own frames say nothing about why a handler failed.
        if not (file := code.co_filename).startswith(_PACKAGE) or file.startswith(_DEMO):
            frames.append((file, entry.tb_lineno, code.co_name, None))
        entry = entry.tb_next
    text = f"{_stack(tuple(frames))}{name}{message and ': '}{message}\n"
    if isinstance(notes := error.__dict__.get("__notes__"), list):
        text += "".join(f"{note}\n" for note in notes if isinstance(note, str))
    earlier = error.__cause__ if error.__suppress_context__ else error.__context__
    if earlier is None or depth == _LONGEST_CHAIN:
        return text
    link = _CAUSED if error.__suppress_context__ else _DURING
    return _trace(earlier, *_headline(earlier), depth + 1) + link + text


@lru_cache(maxsize=256)
def _stack(frames: tuple[_Frame, ...]) -> str:
    lines = traceback.format_list(frames)
    return "".join(["Traceback (most recent call last):\n", *lines]) if lines else ""
