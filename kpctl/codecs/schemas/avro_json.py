"""Avro values as JSON: unions are bare, decimals are numbers and times are ISO 8601."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

import orjson

from kpctl.codecs.json import read_exact_json, write_json


def to_json(value: Any) -> bytes:
    return orjson.dumps(value, default=_jsonable)


def from_json(text: bytes, schema: Any, named: Mapping[str, Any]) -> Any:
    """Raises `ValueError`, naming the field, for what does not fit `schema`."""
    return _Conversion(named).typed(read_exact_json(text), schema, "the value")


def _instant(text: str) -> datetime:
    moment = datetime.fromisoformat(text)
    if moment.tzinfo is None:
        raise ValueError(f"{text} needs a time zone, such as Z or +01:00")
    return moment


_FROM_TEXT: Mapping[str, Callable[[str], Any]] = {
    "date": date.fromisoformat,
    "time-millis": time.fromisoformat,
    "time-micros": time.fromisoformat,
    "timestamp-millis": _instant,
    "timestamp-micros": _instant,
    "local-timestamp-millis": datetime.fromisoformat,
    "local-timestamp-micros": datetime.fromisoformat,
}


class _Conversion:
    def __init__(self, named: Mapping[str, Any]) -> None:
        self._named = named
        # Without this memory, nested unions of like records take exponential time.
        self._tried: dict[tuple[int, int], Any] = {}

    def typed(self, value: Any, schema: Any, where: str) -> Any:
        """JSON's `value` as the Python type that the writer takes for `schema`.

        The writer would make 1 of 1.9 and true of "false", so this refuses what does not fit.
        """
        if isinstance(schema, list):
            return self._in_union(value, schema, where)
        if isinstance(schema, str):
            schema = self._named.get(schema) or {"type": schema}
        kind, logical = schema["type"], schema.get("logicalType")
        number = type(value) in (int, Decimal)
        if logical == "decimal" and (number or isinstance(value, str)):
            with suppress(ArithmeticError):
                return Decimal(value)
        elif logical in _FROM_TEXT and isinstance(value, str):
            moment = _FROM_TEXT[logical](value)
            if logical.endswith("millis") and moment.microsecond % 1000:
                raise ValueError(f"{where} holds whole milliseconds")
            return moment
        elif kind in ("float", "double") and number:
            return float(value)
        elif kind in ("bytes", "fixed") and isinstance(value, str):
            return value.encode("latin-1")
        elif kind == "array" and isinstance(value, list):
            return [self.typed(item, schema["items"], where) for item in value]
        elif kind == "map" and isinstance(value, dict):
            return {k: self.typed(v, schema["values"], f"entry {k}") for k, v in value.items()}
        elif kind in ("record", "error") and isinstance(value, dict):
            return self._record(value, schema)
        elif kind not in ("record", "error", "array", "map") and _is_a(value, schema):
            return value
        shown = write_json(value)[:60].decode(errors="replace")
        raise ValueError(f"{where} must be {schema.get('name') or logical or kind}, not {shown}")

    def _record(self, value: dict[str, Any], schema: dict[str, Any]) -> dict[str, Any]:
        fields = {field["name"]: field for field in schema["fields"]}
        if unknown := value.keys() - fields.keys():
            raise ValueError(f"{schema['name']} has no field {min(unknown)}")
        if missing := [
            n for n, field in fields.items() if n not in value and "default" not in field
        ]:
            raise ValueError(f"field {missing[0]} is missing")
        return {n: self.typed(item, fields[n]["type"], f"field {n}") for n, item in value.items()}

    def _in_union(self, value: Any, branches: list[Any], where: str) -> Any:
        attempt = (id(value), id(branches))
        if attempt in self._tried:
            if isinstance(earlier := self._tried[attempt], ValueError):
                raise earlier.with_traceback(None)
            return earlier
        problem = ValueError(f"{where} fits no type")
        # A whole number stays one where the union allows it.
        for branch in sorted(branches, key=lambda b: (b != "null", b in ("float", "double"))):
            try:
                found = self.typed(value, branch, where)
            except ValueError as error:
                problem = error
            else:
                self._tried[attempt] = found
                return found
        self._tried[attempt] = problem
        raise problem


def _is_a(value: Any, schema: dict[str, Any]) -> bool:
    kind = schema["type"]
    if kind in ("int", "long"):
        limit = 2**31 if kind == "int" else 2**63
        return type(value) is int and -limit <= value < limit
    if kind == "enum":
        return value in schema["symbols"]
    return type(value) is {"null": type(None), "boolean": bool, "string": str}.get(kind)


def _jsonable(value: Any) -> Any:
    if isinstance(value, Decimal):
        return orjson.Fragment(format(value, "f"))
    # Avro's own JSON writes each byte as the character of that number.
    return value.decode("latin-1")
