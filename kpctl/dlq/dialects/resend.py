"""What a replay must send for a dead letter, given what its dialect did to the record."""

import re
from collections.abc import Callable, Mapping

from msgspec import Struct
from msgspec.structs import replace

from kpctl import headers as kp
from kpctl.dlq.dialects import table
from kpctl.dlq.letter import DeadLetter
from kpctl.headers import Header
from kpctl.message import Message, read_headers

_UNREADABLE = "has a header whose name is not UTF-8, so its headers cannot be copied"
_KP_V1_COUNT = re.compile(rb"\|[0-9]+\Z")
_REPLACEMENT = "\N{REPLACEMENT CHARACTER}".encode()


class Resend(Struct, frozen=True, gc=False):
    key: bytes | None
    value: bytes | None
    headers: list[Header]
    """The application's: without the dialect's own and kpctl's."""
    loss: str | None = None
    """What the dead letter lacks. When set, the source record is the one to send."""
    sendable: bool = True
    """False when this would be a false tombstone, a stand-in, or under the wrong key."""


def resend(letter: DeadLetter) -> Resend:
    message, layout = letter.message, letter.layout
    key = letter.fact("key") if "key" in layout.positions else message.key()
    copy = Resend(key, message.value(), letter.app_headers)
    if letter.headers_unreadable:
        return _lost(copy, f"it {_UNREADABLE}")
    quirk = _QUIRKS.get(layout.dialect.name)
    return quirk(letter, copy) if quirk else copy


def resend_source(letter: DeadLetter, source: Message) -> Resend:
    """What to send given the record now at the letter's origin."""
    copy = Resend(source.key(), source.value(), [])
    if not _could_be_source(letter, source):
        return _lost(copy, "the record at its origin is a different one")
    try:
        headers = read_headers(source) or ()
    except SystemError:
        return _lost(copy, f"its source record {_UNREADABLE}")
    owns = letter.layout.dialect.owns
    return replace(copy, headers=[h for h in headers if h[0] not in kp.OWN and not owns(h[0])])


def _could_be_source(letter: DeadLetter, source: Message) -> bool:
    """A topic that was recreated has other records at the same offsets."""
    if letter.origin_timestamp is not None:
        return letter.origin_timestamp == source.timestamp()[1]
    if letter.dialect == table.ARROYO.name and letter.key != source.key():
        return False
    if letter.dialect in _RAW_VALUE and letter.value is not None:
        return letter.value == (source.value() or b"")
    return True


def _lost(copy: Resend, loss: str) -> Resend:
    return replace(copy, loss=loss, sendable=False)


def _cloud_stream(letter: DeadLetter, copy: Resend) -> Resend:
    framed = letter.framing
    return replace(copy, value=framed.without(table.SPRING_CLOUD_STREAM.owns)) if framed else copy


def _streams(_: DeadLetter, copy: Resend) -> Resend:
    if copy.key is None and copy.value is None:
        return _lost(copy, "Kafka Streams kept neither its key nor its value")
    return copy


def _smallrye(letter: DeadLetter, copy: Resend) -> Resend:
    found = dict(letter.headers)
    key_failed = found.get("deserialization-failure-key") == b"true"
    if key_failed and "deserialization-failure-value-data" not in found:
        return _lost(copy, "SmallRye wrote its key in place of its value")
    return copy


def _karafka_original(letter: DeadLetter, copy: Resend) -> Resend:
    """Karafka Pro up to 2.4 replaces the key with the partition's number."""
    if "key" in letter.layout.positions:
        unsure = "Karafka writes a null key and an empty one alike"
        return copy if copy.key else replace(copy, key=None, loss=unsure)
    if copy.key is None:
        return replace(copy, loss="it may have lost its key")
    # Home-grown writers use these header names too, and leave the key alone.
    return _lost(copy, "Karafka did not keep its key") if copy.key.isdigit() else copy


def _arroyo(_: DeadLetter, copy: Resend) -> Resend:
    if copy.value == b"":
        return _lost(copy, "its empty value may stand for a tombstone, which Arroyo does not keep")
    return copy


def _silverback(_: DeadLetter, copy: Resend) -> Resend:
    if copy.key and _REPLACEMENT in copy.key:
        return _lost(copy, "Silverback damaged its binary key")
    if any(value and _REPLACEMENT in value for _, value in copy.headers):
        return replace(copy, loss="Silverback damaged a binary header")
    return copy


def _share_group(_: DeadLetter, copy: Resend) -> Resend:
    if copy.key is None and copy.value is None:
        return _lost(copy, "it is only a pointer to its source record")
    return replace(copy, loss="a share group does not keep its headers")


def _kp_v1(_: DeadLetter, copy: Resend) -> Resend:
    """kp would take such an ending for its retry count, and cut it off."""
    if copy.value and _KP_V1_COUNT.search(copy.value):
        return replace(copy, value=copy.value + b"|0")
    return copy


_RAW_VALUE = {"arroyo", "karafka-original", "karafka-source", "kafka-connect", "share-group"}
_QUIRKS: Mapping[str, Callable[[DeadLetter, Resend], Resend]] = {
    table.SPRING_CLOUD_STREAM.name: _cloud_stream,
    table.KAFKA_STREAMS.name: _streams,
    table.SMALLRYE.name: _smallrye,
    table.SMALLRYE_DELAYED_RETRY.name: _smallrye,
    table.KARAFKA_ORIGINAL.name: _karafka_original,
    table.ARROYO.name: _arroyo,
    table.SILVERBACK.name: _silverback,
    table.SHARE_GROUP.name: _share_group,
    table.KP_V1.name: _kp_v1,
}
