import asyncio

import pytest
from opentelemetry import trace
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.trace import SpanKind, StatusCode

import kpctl
from kpctl import BatchFailure, Omit, Record, Telemetry
from kpctl.outcomes import DecodeError
from tests.support.watching import receiver

TRACE, PRODUCER = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
PARENT = ("traceparent", f"00-{TRACE}-{PRODUCER}-01".encode())


@pytest.fixture
def traced(monkeypatch):
    """Calls a handler under an application's own provider: gives its span, and the forwarding."""
    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    # A process can set its provider only once, and other tests share this one.
    monkeypatch.setattr(trace, "get_tracer_provider", lambda: provider)
    with Telemetry(tracing=True).running(None) as instruments:

        def call(handler, work):
            try:
                if asyncio.iscoroutine(result := instruments.middleware[0](handler)(work)):
                    asyncio.run(result)
            except Exception:
                pass
            return exporter.get_finished_spans()[-1]

        call.forwarded = lambda record: instruments.forward_headers(record, record.headers)
        yield call


def raising(error):
    def handle(_):
        raise error

    return handle


def test_a_call_is_a_consumer_span_that_is_current_in_the_handler(traced):
    seen = []

    async def handle(record):
        await asyncio.sleep(0)
        seen.append(trace.get_current_span().get_span_context())

    record = Record(key=b"o-1", headers=[PARENT], topic="orders", offset=17, group="billing")
    span = traced(handle, record)
    assert (span.name, span.kind, seen) == ("process orders", SpanKind.CONSUMER, [span.context])
    assert span.parent.span_id == int(PRODUCER, 16)
    assert dict(span.attributes) == {
        "messaging.system": "kafka",
        "messaging.operation.name": "process",
        "messaging.operation.type": "process",
        "messaging.destination.name": "orders",
        "messaging.destination.partition.id": "0",
        "messaging.consumer.group.name": "billing",
        "messaging.kafka.offset": 17,
        "messaging.kafka.message.key": "o-1",
        "kpctl.attempt": 1,
    }


def test_a_failure_is_recorded_and_only_the_traceparent_changes_on_its_forward(traced):
    record = Record(headers=[("a", b"1"), PARENT, ("a", None), ("b", b"\xc3\x28")])
    span = traced(raising(KeyError("id")), record)
    assert span.status.status_code is StatusCode.ERROR
    assert (
        span.attributes["error.type"] == span.events[0].attributes["exception.type"] == "KeyError"
    )
    failing = ("traceparent", f"00-{TRACE}-{span.context.span_id:016x}-01".encode())
    assert traced.forwarded(record) == [("a", b"1"), failing, ("a", None), ("b", b"\xc3\x28")]


def test_an_omitted_record_is_no_error_even_when_wrapped(traced):
    wrapped = RuntimeError()
    wrapped.__cause__ = Omit()
    for error in (Omit(), wrapped, BatchFailure({Record(): Omit()})):
        span = traced(raising(error), Record())
        assert span.status.status_code is StatusCode.UNSET and not span.events


@pytest.mark.parametrize("value", [None, b"", b"\xff\x00", b"00-" + b"0" * 32])
def test_a_malformed_traceparent_starts_a_new_trace(traced, value):
    span = traced(repr, Record(headers=[("traceparent", value), ("baggage", value)]))
    assert span.parent is None and span.status.status_code is StatusCode.UNSET


def test_headers_that_cannot_be_read_do_not_keep_the_handler_from_its_call(traced):
    class Unreadable(Record):
        @property
        def headers(self):
            raise DecodeError("a header's name is not UTF-8")

    calls = []
    assert traced(calls.append, Unreadable()).parent is None
    assert len(calls) == 1


def test_a_batch_links_to_its_records_traces_and_each_keeps_its_own(traced):
    with_trace, without = Record(headers=[PARENT]), Record()
    span = traced(raising(TimeoutError()), [with_trace, without])
    assert span.attributes["messaging.batch.message_count"] == 2
    assert [link.context.trace_id for link in span.links] == [int(TRACE, 16)]
    assert traced.forwarded(with_trace) == [PARENT]
    assert f"{span.context.trace_id:032x}".encode() in traced.forwarded(without)[0][1]


def test_helpers_carry_a_context_through_json_and_headers():
    text = kpctl.trace_to_json(kpctl.trace_from_headers([PARENT]))
    assert text == f'{{"traceparent":"{PARENT[1].decode()}"}}'
    headers = [("traceparent", b"old"), ("a", None)]
    assert kpctl.trace_to_headers(headers, kpctl.trace_from_json(text)) == [("a", None), PARENT]
    for junk in ("", "[]", '{"traceparent": 5}'):
        assert kpctl.trace_to_json(kpctl.trace_from_json(junk)) == "{}"


def test_one_trace_runs_from_the_producer_through_retry_dead_letter_and_replay(cli, kafka):
    topic = kafka.create()
    dead = f"{topic}-{topic}-deadletter"
    kafka.send(topic, [{"value": b"x", "headers": [PARENT]}])
    consume = ["consume", "-t", topic, "-g", topic, "--retries", 1, "--backoff", 0]
    with receiver() as collector:
        env = {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url, "OTEL_SERVICE_NAME": "billing"}
        cli(*consume, "--until-drained", "--exec", "false", env=env)
        cli("dlq", "replay", dead, "--all", "--yes")
        cli(*consume, "--until-drained", "--exec", "echo $TRACEPARENT > seen", env=env)
    batches = [ExportTraceServiceRequest.FromString(r.body) for r in collector.requests]
    resources = [resource for batch in batches for resource in batch.resource_spans]
    assert "billing" in str(resources[0].resource)
    first, retry, replayed = spans = [s for r in resources for s in r.scope_spans[0].spans]
    assert {span.trace_id.hex() for span in spans} == {TRACE}
    parents = [bytes.fromhex(PRODUCER), first.span_id, retry.span_id]
    assert [span.parent_span_id for span in spans] == parents
    assert [span.status.code for span in spans] == [2, 2, 0]
    [letter] = kafka.read(dead)
    assert retry.span_id.hex().encode() in dict(letter.headers())["traceparent"]
    assert replayed.span_id.hex() in (cli.folder / "seen").read_text()
