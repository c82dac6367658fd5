"""Ledger format 1: one JSON object a record. See docs/formats.md."""

from base64 import b64decode, b64encode
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

import orjson
from pyroaring import BitMap64

from kpctl.dlq.ledger.offsets import OffsetSet

FORMAT = 1
FINGERPRINTS = "fingerprints"
"""The record header that identifies what was sent. Only a writer needs it, so it is not JSON."""

_TEXTS = ("topic_id", "reason", "command", "key", "destination", "group", "note")
_LAST_OFFSET = 2**63 - 1
_LAST_TIME = 253_370_764_800_000  # the year 9999, which is the last that can be shown


class Action(StrEnum):
    START = "start"
    """Takes the lease."""
    PLAN = "plan"
    """What a replay means to send, which is all that a rerun of it may send."""
    ALIVE = "alive"
    PAUSE = "pause"
    """Gives up the lease with work left, which the same command will continue."""
    FINISH = "finish"
    CANCEL = "cancel"
    REPLAY = "replay"
    DISCARD = "discard"
    RESTORE = "restore"
    CUT = "cut"
    """A purge is about to delete everything below `positions`."""
    IMPORT = "import"


class MalformedEntry(ValueError):
    """The message completes "the entry ..."."""


@dataclass(slots=True)
class Entry:
    action: Action
    run: str = ""
    who: str = ""
    at: int = 0
    """Epoch milliseconds, by the writer's clock."""
    topic_id: str | None = None
    reason: str | None = None
    command: str | None = None
    """On `start`: replay, discard, restore, purge, import or cancel."""
    key: str | None = None
    """On `plan`: the same for every rerun of one command."""
    destination: str | None = None
    group: str | None = None
    """The group that is expected to handle the copies."""
    note: str | None = None
    """How the copies differ from the dead letters, such as `edited`."""
    offsets: OffsetSet = field(default_factory=OffsetSet)
    positions: Mapping[int, int] = field(default_factory=dict)
    """On `replay`: just past the last copy in each partition of the destination."""
    fingerprints: bytes = b""


def encode_entry(entry: Entry) -> bytes:
    fields = {
        "format": FORMAT,
        "action": entry.action,
        "run": entry.run,
        "who": entry.who,
        "at": entry.at,
        **{name: getattr(entry, name) for name in _TEXTS},
        "offsets": {str(number): _pack(found) for number, found in sorted(entry.offsets.items())},
        "positions": {str(number): at for number, at in sorted(entry.positions.items())},
    }
    return orjson.dumps({name: value for name, value in fields.items() if value not in (None, {})})


def decode_entry(value: bytes | None) -> Entry:
    """Raises `MalformedEntry`. Fields that a later version added are ignored."""
    try:
        fields = _typed(orjson.loads(value or b""), dict)
        if (version := _typed(fields["format"], int)) == FORMAT:
            return _read_fields(fields)
    except (ValueError, KeyError, OverflowError):
        raise MalformedEntry("is not one that kpctl wrote") from None
    raise MalformedEntry(f"has format {version}, which needs a newer kpctl")


def _read_fields(fields: dict[str, Any]) -> Entry:
    offsets = _typed(fields.get("offsets", {}), dict)
    positions = _typed(fields.get("positions", {}), dict)
    return Entry(
        Action(_typed(fields["action"], str)),
        _typed(fields["run"], str),
        _typed(fields["who"], str),
        _number(fields["at"], _LAST_TIME),
        offsets=OffsetSet({_partition(name): _unpack(text) for name, text in offsets.items()}),
        positions={_partition(name): _number(at, _LAST_OFFSET) for name, at in positions.items()},
        **{name: _typed(fields[name], str) for name in _TEXTS if name in fields},
    )


def _pack(offsets: BitMap64) -> str:
    offsets.run_optimize()
    return b64encode(offsets.serialize()).decode()


def _unpack(text: object) -> BitMap64:
    offsets = BitMap64.deserialize(b64decode(_typed(text, str), validate=True))
    _number(offsets.max(), _LAST_OFFSET)
    return offsets


def _partition(name: str) -> int:
    return _number(int(name), 2**31 - 1)


def _number(value: Any, highest: int) -> int:
    if type(value) is not int or not 0 <= value <= highest:
        raise ValueError(value)
    return value


def _typed(value: Any, kind: type) -> Any:
    if type(value) is not kind:
        raise ValueError(value)
    return value
