"""Give a transform a value as Python objects, and write what it returns in the same format."""

from typing import Any

import msgspec

from kpctl.codecs.schemas.registry import Registry, check_writable, current_registry
from kpctl.codecs.schemas.wire import VALUE_HEADER, Framed, unframe
from kpctl.record import Record


class TransformFailed(Exception):
    """The dead letter stays open."""


class _Written(float):
    """A number that is written back as it was read, unless arithmetic has replaced it."""

    text: str


def _keep_digits(text: str) -> float:
    number = _Written(text)
    number.text = text
    return number


def _as_written(number: object) -> msgspec.Raw:
    if not isinstance(number, _Written):
        raise TypeError(f"{type(number).__name__} cannot be written as JSON")
    return msgspec.Raw(number.text)


_read_exactly = msgspec.json.Decoder(float_hook=_keep_digits).decode
_write_exactly = msgspec.json.Encoder(enc_hook=_as_written, decimal_format="number").encode


class ExactRecord(Record):
    """Its JSON survives a round trip with every digit, and still has floats as a handler's does."""

    __slots__ = ()

    def json(self) -> Any:
        if self.value is None:
            return super().json()
        framed = unframe(self.value, self.headers, VALUE_HEADER)
        return _read_exactly(framed.body if framed else self.value)

    def decode(self, *, key: bool = False) -> Any:
        decoded, registry = super().decode(key=key), current_registry.get()
        framed = None if key else unframe(self.value or b"", self.headers, VALUE_HEADER)
        is_json = framed and registry and registry.codec(framed.reference).kind == "json-schema"
        return self.json() if is_json else decoded


def as_bytes(returned: object, registry: Registry, original: Framed | None = None) -> bytes:
    """Objects are written with the schema that the `original` names, or else as JSON."""
    if isinstance(returned, bytes | bytearray):
        return bytes(returned)
    if isinstance(returned, str):
        return returned.encode()
    if original and returned is not None:
        return _with_schema(returned, registry, original)
    if isinstance(returned, dict | list):
        return _write_exactly(returned)
    # A forgotten `return` must not become a tombstone.
    raise TransformFailed(f"it returned {type(returned).__name__}, not a value or a Record")


def _with_schema(returned: object, registry: Registry, original: Framed) -> bytes:
    codec, body = registry.codec(original.reference), original.body
    check_writable(codec)
    start = codec.start_of(body)
    if codec.kind == "json-schema":
        return original.with_body(codec.from_json(_write_exactly(returned), start))
    if codec.kind == "avro" and codec.encode(codec.decode(body), start) != body:
        raise TransformFailed("encoding would change other parts of this value: return bytes")
    return original.with_body(codec.encode(returned, start))
