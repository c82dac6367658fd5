"""A span for each handler call, named and labelled by OpenTelemetry's messaging conventions."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from opentelemetry import context, trace
from opentelemetry.trace import Link, Span, SpanKind, StatusCode, format_span_id, format_trace_id

from kpctl.headers import Header
from kpctl.outcomes import BatchFailure, DecodeError, causes, says
from kpctl.record import Record
from kpctl.references import is_async
from kpctl.telemetry.logs import key_text
from kpctl.telemetry.propagation import trace_from_headers
from kpctl.telemetry.timings import Handler

_TRACEPARENT = "traceparent"


class Tracing:
    """`system` is the conventions' name for where records come from, such as `kafka`."""

    def __init__(self, system: str) -> None:
        self._system = system
        self._tracer = trace.get_tracer("kpctl")

    def middleware(self, handler: Handler) -> Handler:
        def traced(work: Any) -> Any:
            with self._span(work):
                return handler(work)

        async def traced_async(work: Any) -> Any:
            with self._span(work):
                return await handler(work)

        return traced_async if is_async(handler) else traced

    @contextmanager
    def _span(self, work: Record | list[Record]) -> Iterator[None]:
        records = list(work) if isinstance(work, list) else [work]
        parents = list(map(_parent_of, records))
        alone = len(records) == 1
        # A span has one parent, so a batch starts a trace of its own, linked to its records'.
        parent = parents[0] if alone else context.Context()
        producers = [] if alone else [trace.get_current_span(p).get_span_context() for p in parents]
        span = self._tracer.start_span(
            f"process {records[0].topic}",
            parent,
            SpanKind.CONSUMER,
            self._attributes(records),
            [Link(producer) for producer in producers if producer.is_valid],
        )
        token = context.attach(trace.set_span_in_context(span, parent))
        try:
            yield
        except BaseException as error:
            _record_failure(span, error)
            for index, record in enumerate(records):
                if alone or not producers[index].is_valid:
                    record.traceparent = _traceparent(span)
            raise
        finally:
            context.detach(token)
            span.end()

    def _attributes(self, records: list[Record]) -> dict[str, str | int]:
        record = records[0]
        attributes: dict[str, str | int] = {
            "messaging.system": self._system,
            "messaging.operation.name": "process",
            "messaging.operation.type": "process",
            "messaging.destination.name": record.topic,
            "messaging.consumer.group.name": record.group or "",
        }
        if len(records) > 1:
            return attributes | {"messaging.batch.message_count": len(records)}
        attributes["kpctl.attempt"] = record.attempt
        if self._system == "kafka":
            attributes["messaging.destination.partition.id"] = str(record.partition)
            attributes["messaging.kafka.offset"] = record.offset
            if (key := key_text(record)) is not None:
                attributes["messaging.kafka.message.key"] = key
        return attributes


def forward_headers(record: Record, headers: Sequence[Header]) -> list[Header]:
    """`headers` with the failing span as `traceparent`, so that the next attempt is its child."""
    value = getattr(record, "traceparent", None)
    if value is None:
        return list(headers)
    if all(name != _TRACEPARENT for name, _ in headers):
        return [(_TRACEPARENT, value), *headers]
    return [(name, value if name == _TRACEPARENT else old) for name, old in headers]


def _parent_of(record: Record) -> context.Context:
    try:
        return trace_from_headers(record.headers)
    except DecodeError:  # the handler may have no need of the headers
        return context.Context()


def _traceparent(span: Span) -> bytes | None:
    ids = span.get_span_context()
    if not ids.is_valid:
        return None
    trace_id, span_id = format_trace_id(ids.trace_id), format_span_id(ids.span_id)
    return f"00-{trace_id}-{span_id}-{ids.trace_flags:02x}".encode()


def _record_failure(span: Span, raised: BaseException) -> None:
    if not span.is_recording():
        return
    errors = raised.errors.values() if isinstance(raised, BatchFailure) else [raised]
    error = next((error for error in errors if not _is_omitted(error)), None)
    if error is None:
        span.set_attribute("kpctl.omitted", True)
        return
    span.set_attribute("error.type", type(error).__qualname__)
    span.set_status(StatusCode.ERROR)
    span.record_exception(error)


def _is_omitted(error: BaseException) -> bool:
    return any(says(link, "is_omitted") for link in causes(error))
