"""Set up OpenTelemetry's SDK from the standard OTEL_* variables."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import TYPE_CHECKING

from opentelemetry import trace

from kpctl.errors import UsageError, missing_extra

if TYPE_CHECKING:
    from opentelemetry.sdk.trace.export import SpanExporter


@contextmanager
def exporting() -> Iterator[None]:
    """Keeps a provider that the application installed. Sends what is waiting on the way out."""
    if isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):
        trace.set_tracer_provider(_provider())
    try:
        yield
    finally:
        if flush := getattr(trace.get_tracer_provider(), "force_flush", None):
            flush()


def _provider() -> trace.TracerProvider:
    try:
        from opentelemetry.sdk.resources import SERVICE_NAME, OTELResourceDetector, Resource
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor
    except ImportError:
        raise missing_extra("tracing", "otel") from None
    named = SERVICE_NAME in OTELResourceDetector().detect().attributes
    names = {n.strip() for n in (os.environ.get("OTEL_TRACES_EXPORTER") or "otlp").split(",")}
    try:
        provider = TracerProvider(
            resource=Resource.create({} if named else {SERVICE_NAME: "kpctl"})
        )
        for name in names - {"none"}:
            provider.add_span_processor(BatchSpanProcessor(_exporter(name)))
    except ValueError as error:
        raise UsageError(f"bad OTEL_* variable: {error}") from None
    return provider


def _exporter(name: str) -> "SpanExporter":
    from opentelemetry.sdk.trace.export import ConsoleSpanExporter

    if name == "console":
        return ConsoleSpanExporter(out=sys.stderr)
    if name != "otlp":
        raise UsageError(f"OTEL_TRACES_EXPORTER names {name!r}: use otlp, console or none")
    setting = os.environ.get
    protocol = setting("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", setting("OTEL_EXPORTER_OTLP_PROTOCOL"))
    transport = "grpc" if protocol == "grpc" else "http"
    try:
        module = import_module(f"opentelemetry.exporter.otlp.proto.{transport}.trace_exporter")
    except ImportError:
        package = f"opentelemetry-exporter-otlp-proto-{transport}"
        raise UsageError(f"tracing needs {package}: install it, or give --no-tracing") from None
    exporter: SpanExporter = module.OTLPSpanExporter()
    return exporter
