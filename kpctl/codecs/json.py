"""JSON for handlers."""

from typing import Any

import orjson

from kpctl.outcomes import DecodeError


def read_json(data: bytes | None) -> Any:
    if data is None:
        raise DecodeError("the value is null, not JSON")
    try:
        return orjson.loads(data)
    except orjson.JSONDecodeError as error:
        raise DecodeError(f"the value is not JSON: {error}") from None
