"""A value as text to edit, and the edited text as a value again."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from kpctl.codecs.display import Decoder
from kpctl.codecs.json import check_json, indent_json
from kpctl.codecs.schemas.codec import Codec
from kpctl.codecs.schemas.errors import RegistryUnavailable
from kpctl.codecs.schemas.registry import check_writable
from kpctl.codecs.schemas.wire import VALUE_HEADER, Framed, unframe
from kpctl.errors import Refused, UsageError
from kpctl.headers import Header
from kpctl.outcomes import DecodeError

_INSTEAD = "use replay --transform"


class InvalidEdit(UsageError):
    """The edited text is not in the value's format. The person can correct it."""


@dataclass(frozen=True)
class Editable:
    content: bytes
    suffix: str
    """For the file's name, so that an editor knows the format."""
    _original: bytes
    _to_value: Callable[[bytes], bytes]

    def encode(self, edited: bytes) -> bytes | None:
        """The new value, or None when nothing changed. Raises `InvalidEdit`."""
        if not self.content.endswith(b"\n") and edited.endswith(b"\n"):
            # Editors add one unasked.
            edited = (
                edited[:-1] if self.content.endswith(b"\r") else edited[:-1].removesuffix(b"\r")
            )
        if edited == self.content:
            return None
        try:
            value = self._to_value(edited)
        except DecodeError as error:
            raise InvalidEdit(str(error)) from None
        return None if value == self._original else value


def editable(decoder: Decoder, value: bytes | None, headers: Sequence[Header] = ()) -> Editable:
    """Raises `Refused` for a value that would not survive the round trip."""
    if value is None:
        raise Refused(f"the value is null, so there is nothing to edit; {_INSTEAD}")
    if framed := unframe(value, headers, VALUE_HEADER):
        try:
            return _with_schema(decoder.registry.codec(framed.reference), framed)
        except (DecodeError, UsageError, RegistryUnavailable) as error:
            raise Refused(f"the value names a schema and cannot be edited: {error}") from None
    kind = decoder.value(value).kind
    if kind == "base64":
        raise Refused(f"the value is binary, which an editor would damage; {_INSTEAD}")
    # Broken JSON is what people most often come to mend, and it must be JSON when they are done.
    if kind == "json" or value.lstrip().startswith((b"{", b"[{", b'["')):
        return Editable(value, ".json", value, _checked_json)
    return Editable(value, ".txt", value, bytes)


def _checked_json(edited: bytes) -> bytes:
    check_json(edited)
    return edited


def _with_schema(codec: Codec, framed: Framed) -> Editable:
    check_writable(codec)
    if not codec.survives_json(framed.body):
        raise Refused(f"editing as JSON would change other parts of this value; {_INSTEAD}")
    start, original = codec.start_of(framed.body), framed.with_body(framed.body)

    def to_value(edited: bytes) -> bytes:
        return framed.with_body(codec.from_json(edited, start))

    if codec.kind == "json-schema":
        return Editable(framed.body, ".json", original, to_value)
    text = indent_json(codec.as_json(framed.body).decode())
    return Editable(f"{text}\n".encode(), ".json", original, to_value)
