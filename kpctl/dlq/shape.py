"""A dead letter as JSON: what `list` prints, `--where` sees and an export extends."""

from base64 import b64encode
from collections.abc import Iterable
from typing import Any

import orjson

from kpctl.codecs.display import Decoder
from kpctl.dlq.letter import DeadLetter
from kpctl.dlq.times import iso_time


def to_json(letter: DeadLetter, decoder: Decoder) -> bytes:
    """One line, without its line break."""
    return orjson.dumps(shape(letter, decoder))


def joined(documents: Iterable[bytes], separator: bytes = b"") -> bytearray:
    """Like `join`, but lets go of each document before it asks for the next.

    orjson reserves several times the memory that a result needs. Holding a batch of results makes
    the allocator fetch and return pages all the time, which halves the speed.
    """
    text = bytearray()
    for document in documents:
        if text:
            text += separator
        text += document
    return text


def shape(letter: DeadLetter, decoder: Decoder) -> dict[str, Any]:
    """For `orjson.dumps`. The key and value go in as text, since parsing would change numbers."""
    message, headers, fact = letter.message, letter.app_headers, letter.fact
    partition, offset = message.partition(), message.offset()
    return {
        "id": f"{partition}:{offset}",
        "partition": partition,
        "offset": offset,
        "timestamp": iso_time(message.timestamp()[1]),
        "state": letter.state,
        "dialect": letter.dialect,
        "cause": letter.cause_detail.id,
        "origin": {
            "topic": letter.origin_topic,
            "partition": letter.origin_partition,
            "offset": fact("origin_offset"),
        },
        "group": fact("group"),
        "attempts": fact("attempts"),
        "replays": letter.replays,
        "error": {
            "type": fact("error_type"),
            "message": fact("error_message"),
            "trace": fact("error_trace"),
        },
        "key": orjson.Fragment(decoder.key(message.key(), headers).json),
        "value": orjson.Fragment(decoder.value(letter.payload, headers).json),
        "headers": None
        if letter.headers_unreadable
        else [(name, _header_value(value)) for name, value in headers],
    }


def error_line(kind: str | None, message: str | None) -> str:
    """`Type: message`, or whichever is known. Tables show it, so `--error` can be given it."""
    return f"{kind}: {message}" if kind and message else kind or message or ""


def _header_value(value: bytes | None) -> str | dict[str, str] | None:
    if value is None:
        return None
    try:
        return value.decode()
    except UnicodeDecodeError:
        return {"base64": b64encode(value).decode()}
