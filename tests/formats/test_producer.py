import asyncio
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from contextvars import copy_context

import pytest
from google.protobuf import descriptor_pool, message_factory
from opentelemetry import trace

from kpctl import Producer, Schema
from kpctl.errors import ClusterError, MissingTopic, UsageError
from kpctl.outcomes import DecodeError
from kpctl.sends import pending_sends, send_observers
from tests.formats.samples import PROTO_FILE, PROTO_TEXT, avro_record
from tests.support.plain import unique

BODY = Schema(json.dumps(avro_record(body="string", count="int")))


@pytest.fixture
def topic(kafka):
    return kafka.create(partitions=1, config={"max.message.bytes": "2000"})


def test_keys_go_where_javas_partitioner_puts_them(kafka, cluster):
    topic = kafka.create(partitions=11)
    murmur2 = {"21": 1173551340, "foobar": 1357151166, "abc": 479470107}
    with Producer(cluster) as producer:
        for key, hashed in murmur2.items():
            assert producer.send(topic, b"", key=key).result(30).partition == hashed % 11


def test_bytes_text_json_and_headers_arrive_as_given(kafka, cluster, topic):
    headers = [("a", b"\xff"), ("b", None), ("a", b"")]
    with Producer(cluster) as producer:
        for value in (b"\0", "é", None, {"id": 2**70}):
            producer.send(topic, value, headers=headers, timestamp=1_790_000_000_000)
    producer.close()
    sent = kafka.read(topic)
    assert [m.value() for m in sent] == [b"\0", "é".encode(), None, b'{"id":%d}' % 2**70]
    assert (sent[0].headers(), sent[0].timestamp()[1]) == (headers, 1_790_000_000_000)
    with pytest.raises(UsageError, match="closed"):
        producer.send(topic, b"late")


def test_threads_and_tasks_share_a_producer(kafka, cluster, topic):
    async def send_and_wait():
        return await asyncio.gather(*(producer.send(topic, os.urandom(50)) for _ in range(300)))

    with Producer(cluster) as producer, ThreadPoolExecutor(4) as pool:
        batches = list(pool.map(lambda _: asyncio.run(send_and_wait()), range(4)))
    assert sorted(receipt.offset for batch in batches for receipt in batch) == list(range(1200))


def test_a_delivery_is_a_future_whether_first_used_before_or_after_its_report(cluster, topic):
    called = []
    with Producer(cluster) as producer:
        deliveries = [producer.send(topic, b"x") for _ in range(2000)]
        for delivery in reversed(deliveries[::2]):
            delivery.add_done_callback(called.append)
        producer.flush()
        failed = producer.send(topic, os.urandom(3000))
        with pytest.raises(ClusterError):
            producer.flush()
    assert not wait([*deliveries, failed], timeout=0).not_done
    assert sorted(delivery.result().offset for delivery in called) == list(range(0, 2000, 2))
    assert asyncio.run(asyncio.wait_for(deliveries[1], 30)) == (topic, 0, 1)
    assert not hasattr(failed, "offset")
    with pytest.raises(ClusterError, match=r"max\.message\.bytes"):
        failed.result()


def test_a_missing_topic_fails_at_once_and_is_not_created(kafka, cluster):
    missing = unique("missing")
    with Producer(cluster) as producer, pytest.raises(MissingTopic):
        producer.send(missing, b"x")
    assert not kafka.partitions(missing)


def test_a_failed_delivery_is_raised_once_and_observed(cluster, topic):
    seen = []
    send_observers.append(lambda name, _, ok: seen.append((name, ok)))
    try:
        producer = Producer(cluster)
        producer.send(topic, os.urandom(3000))
        producer.send(topic, b"fits")
        with pytest.raises(ClusterError, match=r"1 record not acknowledged.*max\.message\.bytes"):
            producer.close()
        producer.close()
    finally:
        send_observers.pop()
    assert sorted(seen) == [(topic, False), (topic, True)]


def test_a_handlers_deliveries_go_to_whoever_called_it(cluster, topic):
    context, pending = copy_context(), []
    context.run(pending_sends.set, pending)
    with Producer(cluster) as producer:
        context.run(producer.send, topic, os.urandom(3000))
        assert isinstance(pending[0].exception(30), ClusterError)


def test_the_current_trace_travels_with_the_record(kafka, cluster, topic):
    span = trace.NonRecordingSpan(trace.SpanContext(0xAB, 0xCD, False, trace.TraceFlags(1)))
    with Producer(cluster) as producer, trace.use_span(span):
        producer.send(topic, b"x", headers={"traceparent": "stale"})
    assert kafka.read(topic)[0].headers() == [("traceparent", b"00-%032x-%016x-01" % (0xAB, 0xCD))]


def test_a_script_that_never_closes_loses_nothing_and_loads_no_tracing(kafka, topic):
    script = (
        f"import kpctl, sys; kpctl.Producer({kafka.bootstrap!r}).send({topic!r}, 'last');"
        "assert 'opentelemetry' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
    assert [m.value() for m in kafka.read(topic)] == [b"last"]


def test_avro_is_registered_under_the_topics_value_subject(kafka, cluster, topic, registry):
    with Producer(cluster, registry=registry.url) as producer:
        producer.send(topic, {"body": "my-body", "count": 100}, schema=BODY)
        with pytest.raises(DecodeError):
            producer.send(topic, {"body": "b", "count": 1, "typo": 2}, schema=BODY)
        registry.frozen.add(f"{topic}-value")
        with pytest.raises(UsageError, match="incompatible"):
            producer.send(topic, 1, schema=Schema('"int"'))
    assert list(registry.subjects) == [f"{topic}-value"]
    expected = bytes.fromhex("00 00000001 0e 6d792d626f6479 c801")
    assert [m.value() for m in kafka.read(topic)] == [expected]


def test_protobuf_goes_as_a_generated_message_or_a_dict(kafka, cluster, topic, registry):
    pool = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(PROTO_FILE.SerializeToString())
    order = message_factory.GetMessageClass(pool.FindMessageTypeByName("shop.Order"))
    registry.compiled[PROTO_TEXT] = PROTO_FILE
    with Producer(cluster, registry=registry.url) as producer:
        producer.send(topic, order(id=7))
        producer.send(topic, {"id": 7}, schema=Schema(PROTO_TEXT, "PROTOBUF", message="Order"))
    assert [m.value()[4:] for m in kafka.read(topic)] == [b"\1\2\2\x08\7", b"\2\2\2\x08\7"]
