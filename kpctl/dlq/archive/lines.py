"""Export format 1: the JSON of `dlq list`, and the exact bytes in base64. See docs/formats.md."""

from binascii import a2b_base64, b2a_base64
from typing import Any, NamedTuple

import orjson

from kpctl.codecs.display import Decoder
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


class Malformed(ValueError):
    """The message completes "line 7 ..."."""


class Archived(NamedTuple):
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


def encode_line(letter: DeadLetter, decoder: Decoder, topic: Topic) -> bytes:
    headers = [(name, _to_base64(value)) for name, value in letter.headers]
    fields = shape(letter, decoder)
    fields.update(
        format=FORMAT,
        topic=topic.name,
        topic_id=topic.id,
        key_b64=_to_base64(letter.key),
        value_b64=_to_base64(letter.value),
        headers_b64=None if letter.headers_unreadable else headers,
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
    if (version := _optional(fields, "format", int)) not in (None, FORMAT):
        raise Malformed(f"is in export format {version}: use a later kpctl")
    for name in _EXACT:
        if name not in fields:
            raise Malformed(f"has no {name}: import reads what `kpctl dlq export` writes")
    if (state := _optional(fields, "state", str)) not in (None, *STATES):
        raise Malformed(f"has the unknown state {state[:40]!r}")
    return Archived(
        _from_base64(fields["key_b64"], "key_b64"),
        _from_base64(fields["value_b64"], "value_b64"),
        _headers(fields["headers_b64"]),
        _optional(fields, "topic", str),
        _optional(fields, "topic_id", str),
        _optional(fields, "partition", int),
        _optional(fields, "offset", int),
        _timestamp(fields.get("timestamp")),
        state,
    )


def _reads_back(*fragments: orjson.Fragment) -> bool:
    """Parsers refuse a whole line over one number like 1e400, or one level of nesting too many."""
    try:
        orjson.loads(orjson.dumps(fragments))
    except orjson.JSONDecodeError:
        return False
    return True


def _to_base64(data: bytes | None) -> str | None:
    return None if data is None else b2a_base64(data, newline=False).decode()


def _from_base64(text: Any, name: str) -> bytes | None:
    try:
        return None if text is None else a2b_base64(text, strict_mode=True)
    except (TypeError, ValueError):
        raise Malformed(f"has a {name} that is neither base64 nor null") from None


def _headers(pairs: Any) -> list[Header]:
    if pairs is None:
        return []
    if type(pairs) is not list or len(pairs) > _MOST_HEADERS:
        raise Malformed(f"needs headers_b64 to be a list of up to {_MOST_HEADERS:,} pairs")
    for pair in pairs:
        if type(pair) is not list or len(pair) != 2 or type(pair[0]) is not str or "\0" in pair[0]:
            raise Malformed("has a header in headers_b64 that is not [name, base64 or null]")
    return [(name, _from_base64(text, "header value")) for name, text in pairs]


def _optional(fields: dict[str, Any], name: str, kind: type) -> Any:
    value = fields.get(name)
    if value is not None and (type(value) is not kind or (isinstance(value, int) and value < 0)):
        raise Malformed(f"needs {name} to be {'a whole number' if kind is int else 'text'} or null")
    return value


def _timestamp(given: Any) -> int | None:
    if given is None:
        return None
    if type(given) not in (str, int):
        raise Malformed("needs timestamp to be a date or null")
    try:
        return date_to_millis(str(given))
    except UsageError as error:
        raise Malformed(f"has a bad timestamp: {error}") from None
