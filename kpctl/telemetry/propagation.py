"""Carry a trace context to and from record headers or JSON. W3C's, unless OTEL_PROPAGATORS says."""

from collections.abc import Iterable

import orjson
from opentelemetry import propagate
from opentelemetry.context import Context

from kpctl.headers import Header


def trace_to_headers(
    headers: Iterable[Header] = (), context: Context | None = None
) -> list[Header]:
    """`headers` with the current trace context, or the one given, in place of any they had."""
    fields = _fields(context)
    kept = [header for header in headers if header[0] not in fields]
    return kept + [(name, value.encode()) for name, value in fields.items()]


def trace_from_headers(headers: Iterable[Header]) -> Context:
    """Empty when the headers hold none, or a malformed one."""
    wanted = propagate.get_global_textmap().fields
    return propagate.extract(
        {name: value.decode("latin-1") for name, value in headers if value and name in wanted}
    )


def trace_to_json(context: Context | None = None) -> str:
    """The current trace context, or the one given, as a JSON object to keep in a row or a job."""
    return orjson.dumps(_fields(context)).decode()


def trace_from_json(text: str | bytes) -> Context:
    """Empty when the text holds none, or a malformed one."""
    try:
        fields = orjson.loads(text)
    except orjson.JSONDecodeError:
        return Context()
    if not isinstance(fields, dict):
        return Context()
    return propagate.extract({k: v for k, v in fields.items() if isinstance(v, str)})


def _fields(context: Context | None) -> dict[str, str]:
    fields: dict[str, str] = {}
    propagate.inject(fields, context)
    return fields
