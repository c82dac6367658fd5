"""Keys and values as people read them: JSON, a registry's format, text, or else base64."""

import base64
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import orjson

from kpctl.codecs.json import indent_json, is_json
from kpctl.headers import Header


class Decoded(NamedTuple):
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
        kind, text, _ = self
        if kind == "text":
            return orjson.dumps(text).decode()
        if kind == "base64":
            return f'{{"base64":"{text}"}}'
        # A line break in valid JSON can only be white space.
        return "null" if kind == "null" else text.replace("\n", " ").replace("\r", " ")

    @property
    def pretty(self) -> str:
        return indent_json(self.text) if self.is_json else self.text


class Decoder:
    """Never raises: what cannot be decoded comes back as base64."""

    def __init__(self, registry: Mapping[str, Any] | None = None) -> None:
        self.outage: str | None = None

    def key(self, data: bytes | None, headers: Sequence[Header] = ()) -> Decoded:
        return _plain(data)

    def value(self, data: bytes | None, headers: Sequence[Header] = ()) -> Decoded:
        return _plain(data)


def _plain(data: bytes | None, note: str | None = None) -> Decoded:
    if data is None:
        return Decoded("null", "")
    try:
        text = data.decode()
    except UnicodeDecodeError:
        return Decoded("base64", base64.b64encode(data).decode(), note)
    # As JSON, the four letters would look like a tombstone.
    return Decoded("json" if is_json(data) and text.strip() != "null" else "text", text, note)
