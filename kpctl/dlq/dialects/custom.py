"""Dialects that users describe in the `[dialects]` table of kpctl.toml."""

from collections.abc import Mapping
from typing import Any

from kpctl.dlq.dialects.model import Dialect, Headers
from kpctl.dlq.dialects.table import BUILT_IN
from kpctl.dlq.dialects.values import big_endian
from kpctl.errors import UsageError
from kpctl.suggest import check_keys

_NUMBERS = ("origin_partition", "origin_offset", "origin_timestamp", "attempts")
_FACTS = (*_NUMBERS, "origin_topic", "group", "error_type", "error_message", "error_trace", "key")
_CHOICES = {"numbers": ("decimal", "binary"), "read": ("last", "first")}
_LISTS = ("detect", "strip")


def described(name: str, table: Any) -> Dialect:
    where = f"[dialects.{name}]"
    if name in BUILT_IN:
        raise UsageError(f"{where} has the name of a built-in dialect: choose another")
    if not isinstance(table, Mapping):
        raise UsageError(f'{where} must be a table, with lines such as origin_topic = "x-topic"')
    check_keys(table, (*_FACTS, *_CHOICES, *_LISTS), where)
    for key, choices in _CHOICES.items():
        if table.get(key, choices[0]) not in choices:
            raise UsageError(f'{key} in {where} must be "{choices[0]}" or "{choices[1]}"')
    names = {key: _names(table[key], f"{key} in {where}") for key in table if key not in _CHOICES}
    detect, strip = (names.pop(key, ()) for key in _LISTS)
    if not names and not strip:
        raise UsageError(f'{where} names no header: add a line such as origin_topic = "x-topic"')
    options: dict[str, Any] = {"read": table.get("read", "last"), **names}
    headers = Headers(**options)
    binary = table.get("numbers") == "binary"
    return Dialect(
        name,
        marks=[set(detect)] if detect else [{header} for header in headers.names],
        headers=[headers],
        readers=dict.fromkeys(_NUMBERS, big_endian(1, 2, 4, 8)) if binary else {},
        also_owns=strip,
        everyday_names=not detect,
    )


def _names(given: Any, where: str) -> tuple[str, ...]:
    names = given if isinstance(given, list) else [given]
    if not all(isinstance(name, str) and name.strip("*") for name in names):
        raise UsageError(f"{where} must be a header's name, or a list of names")
    return tuple(names)
