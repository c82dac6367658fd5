"""Keys and values as people read them: JSON, a registry's format, text, or else base64."""

import base64
import re
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
import orjson

from kpctl.codecs.json import indent_json, is_json
from kpctl.codecs.schemas.registry import NOT_CONFIGURED, Registry
from kpctl.codecs.schemas.wire import KEY_HEADER, VALUE_HEADER, unframe
from kpctl.errors import KpctlError
from kpctl.headers import Header
from kpctl.outcomes import DecodeError

_OUTAGE_REST = 15.0
# Spares most keys a slow parse error. As JSON, the text `null` would look like a tombstone.
_MAY_BE_JSON = re.compile(r'\s*+(?:[\[{"]|(?:true|false|[-+.\deE]++)\s*+\Z)')


class Decoded(msgspec.Struct, frozen=True):
    kind: str
    """`null`, `json`, `avro`, `protobuf`, `json-schema`, `text` or `base64`."""
    text: str
    """JSON is as it was written, so every digit is intact. Not yet safe for a terminal."""
    note: str | None = None
    """Why bytes that name a schema could not be decoded with it."""

    @property
    def is_json(self) -> bool:
        return self.kind not in ("null", "text", "base64")

    @property
    def json(self) -> str:
        """One line of JSON."""
        kind, text = self.kind, self.text
        if kind == "text":
            return orjson.dumps(text).decode()
        if kind == "base64":
            return f'{{"base64":"{text}"}}'
        # A line break in valid JSON can only be white space.
        return "null" if kind == "null" else text.replace("\n", " ").replace("\r", " ")

    @property
    def pretty(self) -> str:
        return indent_json(self.text) if self.is_json else self.text


_NULL = Decoded("null", "")


class Decoder:
    """Never raises: bytes that their schema does not explain come back as they are, with a note."""

    def __init__(self, registry: Mapping[str, Any] | None = None) -> None:
        self.registry = Registry(registry, rest=_OUTAGE_REST)
        self.outage: str | None = None
        """Set once a configured registry could not be used, so some record went undecoded."""

    def key(self, data: bytes | None, headers: Sequence[Header] = ()) -> Decoded:
        return self._decode(data, headers, KEY_HEADER)

    def value(self, data: bytes | None, headers: Sequence[Header] = ()) -> Decoded:
        return self._decode(data, headers, VALUE_HEADER)

    def _decode(self, data: bytes | None, headers: Sequence[Header], header: str) -> Decoded:
        if data is None:
            return _NULL
        if not (framed := unframe(data, headers, header)):
            return _plain(data)
        note = NOT_CONFIGURED
        if self.registry.configured:
            try:
                codec = self.registry.codec(framed.reference)
                return Decoded(codec.kind, codec.as_json(framed.body).decode())
            except DecodeError as error:
                note = str(error)
            except KpctlError as error:
                note = self.outage = str(error)
        return msgspec.structs.replace(_plain(data), note=note)


def _plain(data: bytes) -> Decoded:
    try:
        text = data.decode()
    except UnicodeDecodeError:
        return _binary(data)
    if _MAY_BE_JSON.match(text) and is_json(text):
        return Decoded("json", text)
    return _binary(data) if "\0" in text else Decoded("text", text)


def _binary(data: bytes) -> Decoded:
    return Decoded("base64", base64.b64encode(data).decode())
