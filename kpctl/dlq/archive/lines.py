"""Export format 1: the JSON of `dlq list`, and the exact bytes in base64. See docs/formats.md."""

import re
from collections.abc import Sequence
from typing import Annotated, Any

import msgspec
import orjson

from kpctl.codecs.display import Decoder
from kpctl.codecs.json import write_json
from kpctl.dlq.letter import DeadLetter
from kpctl.dlq.selection import STATES
from kpctl.dlq.shape import shape
from kpctl.dlq.times import date_to_millis
from kpctl.errors import UsageError
from kpctl.headers import Header
from kpctl.kafka.admin import Topic

FORMAT = 1
LONGEST_LINE = 64_000_000
_EXACT = ("key_b64", "value_b64", "headers_b64")
_MOST_HEADERS = 100_000  # the client's own limit, past which it cannot read a record
_Count = Annotated[int, msgspec.Meta(ge=0)]
_COMPLAINTS = {
    **dict.fromkeys(("key_b64", "value_b64"), "has a {} that is neither base64 nor null"),
    "headers_b64": f"needs {{}} to be a list of up to {_MOST_HEADERS:,} [name, base64 or null]",
    **dict.fromkeys(("format", "partition", "offset"), "needs {} to be a whole number or null"),
    **dict.fromkeys(("topic", "topic_id", "state"), "needs {} to be text or null"),
    "timestamp": "needs {} to be a date or null",
}


class Malformed(ValueError):
    """The message completes "line 7 ..."."""


class Archived(msgspec.Struct):
    """Only the bytes are required of a line. The rest says where and when they were found."""

    key: bytes | None
    value: bytes | None
    headers: list[Header]
    topic: str | None
    topic_id: str | None
    partition: int | None
    offset: int | None
    timestamp: int | None
    state: str | None


class _Line(msgspec.Struct):
    """What an import reads. msgspec checks each field, and decodes base64 into the bytes."""

    key_b64: bytes | None
    value_b64: bytes | None
    headers_b64: Annotated[list[Header], msgspec.Meta(max_length=_MOST_HEADERS)] | None
    format: _Count | None = None
    topic: str | None = None
    topic_id: str | None = None
    partition: _Count | None = None
    offset: _Count | None = None
    timestamp: str | int | None = None
    state: str | None = None


def encode_line(letter: DeadLetter, decoder: Decoder, topic: Topic) -> bytes:
    fields = shape(letter, decoder)
    fields.update(
        format=FORMAT,
        topic=topic.name,
        topic_id=topic.id,
        key_b64=_in_base64(letter.key),
        value_b64=_in_base64(letter.value),
        headers_b64=None if letter.headers_unreadable else _in_base64(letter.headers),
    )
    if not _reads_back(fields["key"], fields["value"]):
        fields["key"] = decoder.key(letter.key, letter.headers).text
        fields["value"] = decoder.value(letter.payload, letter.headers).text
    line = orjson.dumps(fields, option=orjson.OPT_APPEND_NEWLINE)
    if len(line) > LONGEST_LINE:
        fields |= dict.fromkeys(("key", "value", "headers"))
        line = orjson.dumps(fields, option=orjson.OPT_APPEND_NEWLINE)
    return line


def decode_line(line: str) -> Archived:
    """Raises `Malformed`."""
    if not line.lstrip().startswith("{"):
        raise Malformed("is not a JSON object: an export has one on each line")
    try:
        fields = orjson.loads(line)
    except orjson.JSONDecodeError as error:
        raise Malformed(f"is not JSON: {error.msg}, at column {error.pos + 1}") from None
    # First, since a later format may differ in any other field.
    if type(version := fields.get("format")) is int and version != FORMAT:
        raise Malformed(f"is in export format {version}: use a later kpctl")
    try:
        given = msgspec.convert(fields, _Line)
    except msgspec.ValidationError as error:
        raise _malformed(fields, error) from None
    if given.state is not None and given.state not in STATES:
        raise Malformed(f"has the unknown state {given.state[:40]!r}")
    headers = given.headers_b64 or []
    if "\0" in "".join([name for name, _ in headers]):
        raise Malformed("has a header in headers_b64 whose name holds a NUL")
    return Archived(
        given.key_b64,
        given.value_b64,
        headers,
        given.topic,
        given.topic_id,
        given.partition,
        given.offset,
        _timestamp(given.timestamp),
        given.state,
    )


def _reads_back(*fragments: orjson.Fragment) -> bool:
    """Parsers refuse a whole line over one number like 1e400, or one level of nesting too many."""
    try:
        orjson.loads(orjson.dumps(fragments))
    except orjson.JSONDecodeError:
        return False
    return True


def _in_base64(exact: bytes | Sequence[Header] | None) -> orjson.Fragment:
    """msgspec writes bytes as base64, which orjson cannot."""
    return orjson.Fragment(write_json(exact))


def _malformed(fields: dict[str, Any], error: msgspec.ValidationError) -> Malformed:
    for name in _EXACT:
        if name not in fields:
            return Malformed(f"has no {name}: import reads what `kpctl dlq export` writes")
    for name, complaint in _COMPLAINTS.items():
        if re.search(rf"`\$\.{name}\b", str(error)):
            return Malformed(complaint.format(name))
    return Malformed(f"is not a dead letter: {error}")


def _timestamp(given: str | int | None) -> int | None:
    if given is None:
        return None
    try:
        return date_to_millis(str(given))
    except UsageError as error:
        raise Malformed(f"has a bad timestamp: {error}") from None
