"""A value as text to edit, and the edited text as a value again."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from kpctl.codecs.display import Decoder
from kpctl.codecs.json import json_problem
from kpctl.errors import Refused, UsageError
from kpctl.headers import Header


class InvalidEdit(UsageError):
    """The edited text is not in the value's format. The person can correct it."""


@dataclass(frozen=True)
class Editable:
    content: bytes
    suffix: str
    """For the file's name, so that an editor knows the format."""
    _to_value: Callable[[bytes], bytes]

    def encode(self, edited: bytes) -> bytes | None:
        """The new value, or None when nothing changed. Raises `InvalidEdit`."""
        if not self.content.endswith(b"\n") and edited.endswith(b"\n"):
            # Editors add one unasked.
            edited = (
                edited[:-1] if self.content.endswith(b"\r") else edited[:-1].removesuffix(b"\r")
            )
        return None if edited == self.content else self._to_value(edited)


def editable(decoder: Decoder, value: bytes | None, headers: Sequence[Header] = ()) -> Editable:
    """Raises `Refused` for a value that would not survive the round trip."""
    if value is None:
        raise Refused("the value is null, so there is nothing to edit; use replay --transform")
    decoded = decoder.value(value, headers)
    if decoded.kind == "base64":
        raise Refused("the value is binary, which an editor would damage; use replay --transform")
    # Broken JSON is what people most often come to mend, and it must be JSON when they are done.
    if decoded.kind == "json" or value.lstrip().startswith((b"{", b"[{", b'["')):
        return Editable(value, ".json", _checked_json)
    return Editable(value, ".txt", bytes)


def _checked_json(edited: bytes) -> bytes:
    if problem := json_problem(edited):
        raise InvalidEdit(f"the edited value is not JSON: {problem}")
    return edited
