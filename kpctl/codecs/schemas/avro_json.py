"""Avro values as JSON: unions are bare, decimals are numbers and times are ISO 8601."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

import orjson

from kpctl.codecs.json import read_exact_json, write_json

_Schema = dict[str, Any]
_Tried = dict[tuple[int, int], Any]
"""What each union made of each value. Without it, nested unions take exponential time."""
_Convert = Callable[[Any, str, _Tried], Any]
"""Takes a JSON value and what to call it in an error. One is built for each part of a schema."""

_AS_WRITTEN = {"null": type(None), "boolean": bool, "string": str}
_LIMITS = {"int": 2**31, "long": 2**63}


def to_json(value: Any) -> bytes:
    return orjson.dumps(value, default=_jsonable)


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


class JsonReader:
    """Reads JSON as the Python types that the writer takes for one schema.

    The writer would make 1 of 1.9 and true of "false", so this refuses what does not fit.
    """

    def __init__(self, schema: Any, named: Mapping[str, Any]) -> None:
        self._named = named
        self._records: dict[str, _Convert] = {}
        self._convert = self._converter(schema)

    def read(self, text: bytes) -> Any:
        """Raises `ValueError`, naming the field."""
        return self._convert(read_exact_json(text), "the value", {})

    def _converter(self, schema: Any) -> _Convert:
        if isinstance(schema, list):
            return self._union(schema)
        if isinstance(schema, str):
            schema = self._named.get(schema) or {"type": schema}
        if schema["type"] in ("record", "error"):
            return self._records.get(schema["name"]) or self._record(schema)
        if schema["type"] == "array":
            return _array(schema, self._converter(schema["items"]))
        if schema["type"] == "map":
            return _map(schema, self._converter(schema["values"]))
        if schema.get("logicalType") == "decimal":
            return _decimal(schema)
        return _moment(schema) if schema.get("logicalType") in _FROM_TEXT else _scalar(schema)

    def _record(self, schema: _Schema) -> _Convert:
        fields: dict[str, tuple[_Convert, str]] = {}
        required = [field["name"] for field in schema["fields"] if "default" not in field]

        def convert(value: Any, where: str, tried: _Tried) -> Any:
            if type(value) is not dict:
                raise _misfit(value, schema, where)
            if value.keys() != fields.keys():
                if unknown := value.keys() - fields.keys():
                    raise ValueError(f"{schema['name']} has no field {min(unknown)}")
                if missing := [name for name in required if name not in value]:
                    raise ValueError(f"field {missing[0]} is missing")
            record = {}
            for name, item in value.items():
                convert_item, label = fields[name]
                record[name] = convert_item(item, label, tried)
            return record

        self._records[schema["name"]] = convert  # first, since a field can hold the record itself
        for field in schema["fields"]:
            fields[field["name"]] = (self._converter(field["type"]), f"field {field['name']}")
        return convert

    def _union(self, schemas: list[Any]) -> _Convert:
        nullable = "null" in schemas
        # A whole number stays one where the union allows it.
        ordered = sorted(schemas, key=lambda schema: schema in ("float", "double"))
        branches = [self._converter(schema) for schema in ordered if schema != "null"]

        def convert(value: Any, where: str, tried: _Tried) -> Any:
            if value is None and nullable:
                return None
            attempt = (id(value), id(branches))
            if attempt not in tried:
                for branch in branches:
                    try:
                        tried[attempt] = branch(value, where, tried)
                        break
                    except ValueError as error:
                        tried[attempt] = error
            if attempt not in tried:
                raise ValueError(f"{where} fits no type")
            if isinstance(found := tried[attempt], ValueError):
                raise found.with_traceback(None)
            return found

        return convert


def _array(schema: _Schema, convert_item: _Convert) -> _Convert:
    def convert(value: Any, where: str, tried: _Tried) -> Any:
        if type(value) is not list:
            raise _misfit(value, schema, where)
        return [convert_item(item, where, tried) for item in value]

    return convert


def _map(schema: _Schema, convert_item: _Convert) -> _Convert:
    def convert(value: Any, where: str, tried: _Tried) -> Any:
        if type(value) is not dict:
            raise _misfit(value, schema, where)
        return {key: convert_item(item, f"entry {key}", tried) for key, item in value.items()}

    return convert


def _decimal(schema: _Schema) -> _Convert:
    def convert(value: Any, where: str, _: _Tried) -> Any:
        if type(value) in (int, Decimal, str):
            with suppress(ArithmeticError):
                return Decimal(value)
        raise _misfit(value, schema, where)

    return convert


def _moment(schema: _Schema) -> _Convert:
    logical, as_number = schema["logicalType"], _scalar(schema)

    def convert(value: Any, where: str, tried: _Tried) -> Any:
        if type(value) is not str:
            return as_number(value, where, tried)
        moment = _FROM_TEXT[logical](value)
        if logical.endswith("millis") and moment.microsecond % 1000:
            raise ValueError(f"{where} holds whole milliseconds")
        return moment

    return convert


def _scalar(schema: _Schema) -> _Convert:
    kind = schema["type"]
    as_written, limit = _AS_WRITTEN.get(kind), _LIMITS.get(kind)

    def convert(value: Any, where: str, _: _Tried) -> Any:
        given = type(value)
        if given is as_written or (given is int and limit and -limit <= value < limit):
            return value
        if kind in ("float", "double") and given in (int, Decimal):
            return float(value)
        if kind in ("bytes", "fixed") and given is str:
            return value.encode("latin-1")
        if kind == "enum" and value in schema["symbols"]:
            return value
        raise _misfit(value, schema, where)

    return convert


def _misfit(value: Any, schema: _Schema, where: str) -> ValueError:
    wanted = schema.get("name") or schema.get("logicalType") or schema["type"]
    shown = write_json(value)[:60].decode(errors="replace")
    return ValueError(f"{where} must be {wanted}, not {shown}")


def _jsonable(value: Any) -> Any:
    if isinstance(value, Decimal):
        return orjson.Fragment(format(value, "f"))
    # Avro's own JSON writes each byte as the character of that number.
    return value.decode("latin-1")
