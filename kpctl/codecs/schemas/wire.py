"""How a record names its schema: by id or GUID, in front of the payload or in a header."""

from collections.abc import Sequence

import msgspec

from kpctl.headers import Header

KEY_HEADER, VALUE_HEADER = "__key_schema_id", "__value_schema_id"
_LENGTHS = {b"\x00": 5, b"\x01": 17}


class Framed(msgspec.Struct, frozen=True):
    reference: bytes
    """A zero byte and a four-byte id, or a one and a sixteen-byte GUID."""
    body: bytes
    """What follows the reference. Protobuf begins it with the path to the message's type."""
    in_header: bytes | None
    """When a header holds the reference: how `body` begins there, before the record's data."""

    def with_body(self, body: bytes) -> bytes:
        """The record's data for another body of the same type."""
        if self.in_header is None:
            return self.reference + body
        return body[len(self.in_header) :]


def unframe(data: bytes, headers: Sequence[Header], header_name: str) -> Framed | None:
    """None when the record names no schema."""
    for name, named in reversed(headers):  # the last counts, as in Java
        if name == header_name and named and (length := _reference_length(named)):
            return Framed(named[:length], named[length:] + data, named[length:])
    if data[:1] in _LENGTHS and (length := _reference_length(data)):
        return Framed(data[:length], data[length:], None)
    return None


def reference_to(schema_id: int) -> bytes:
    return b"\x00" + schema_id.to_bytes(4)


def _reference_length(data: bytes) -> int:
    length = _LENGTHS.get(data[:1], 0)
    return length if len(data) >= length else 0
