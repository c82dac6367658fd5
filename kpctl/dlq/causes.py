"""Group failures that differ only in their details. People keep cause ids in scripts and tickets,
so a change to these rules that alters an id is a breaking change."""

import hashlib
import re
from functools import lru_cache
from typing import NamedTuple

from kpctl.dlq.frames import application_frame

MASK = "<*>"
_READ_BYTES = 4000
_KEPT_CHARACTERS = 500
_CACHED = 4096

_ZEROED = bytes.maketrans(b"123456789", b"0" * 9)
_WORD_WITH_DIGIT = re.compile(rb"\b[a-zA-Z_]*+0[\w.:-]*\b")
_DETAIL = re.compile(
    r"""(?<![\w.@+-])(?<![\w:]:)(?!:[^:])(?:
        [a-z]+://[^\s"'<>)]++                               # a URL
      | (?=[\w.:+-]{0,200}?(?:                              # a word that holds
            [0@]                                            # a digit or a mailbox,
          | (?<![^\W_])(?:[a-f]{6,}+|[A-F]{6,}+)(?![^\W_])  # hex that has no digit,
          | _(?=[a-z]*+[A-Z])(?=[A-Z]*+[a-z])[a-zA-Z]{12}   # a token, as in cus_NffrFeUfNVib,
          | \.(?:com|net|org|io|local|internal)(?!\.?\w)    # or a host
        ))[\w.:@+-]*\w=*+(?!\w)
    )""",
    re.VERBOSE,
)
_SEVERAL = re.compile(r"<\*>(?:[ ,/]{1,2}<\*>)+")


class Cause(NamedTuple):
    id: str
    type: str | None
    message: str | None
    """With ids, numbers and addresses masked."""
    frame: str | None


def find_cause(error_type: str | None, message: bytes | None, trace: bytes | None) -> Cause:
    """Masks in three passes, each dearer than the last. A cache ends most records' way early."""
    zeroed = message[:_READ_BYTES].translate(_ZEROED) if message else b""
    return _of_zeroed(error_type, zeroed, application_frame(trace) if trace else None)


@lru_cache(_CACHED)
def _of_zeroed(error_type: str | None, message: bytes, frame: str | None) -> Cause:
    return _of_outline(error_type, _WORD_WITH_DIGIT.sub(b"0", message), frame)


@lru_cache(_CACHED)
def _of_outline(error_type: str | None, outline: bytes, frame: str | None) -> Cause:
    masked = _DETAIL.sub(MASK, outline.decode(errors="replace"))
    message = _SEVERAL.sub(MASK, " ".join(masked.split()))[:_KEPT_CHARACTERS]
    digest = hashlib.sha256("\0".join((error_type or "", frame or "", message)).encode())
    return Cause(digest.hexdigest()[:6], error_type, message or None, frame)
