"""The topics that failures go to, and what happens when they do not take them."""

import random
import threading

import pytest

from kpctl import Hooks, KpctlError, Unretriable
from tests.support.plain import not_utf8, wait_until

QUICK_TO_FAIL = {"message.timeout.ms": 1000, "topic.metadata.refresh.interval.ms": 500}


def reject(record):
    raise Unretriable(random.Random(0).randbytes(4000).hex())


def test_missing_topics_are_made_to_match_their_source(make_shop, kafka):
    shop = make_shop(5, {"retention.ms": "1000000", "max.message.bytes": "2000000"})
    shop.drain(reject)
    for topic, retention in ((shop.retry, "605800000"), (shop.dead, "-1")):
        config = kafka.config(topic)
        assert kafka.partitions(topic) == 5
        assert (config["retention.ms"], config["retention.bytes"]) == (retention, "-1")
        assert (config["cleanup.policy"], config["max.message.bytes"]) == ("delete", "2016384")


def test_creation_can_be_forbidden(shop):
    with pytest.raises(KpctlError, match=f"create {shop.retry} and {shop.dead}"):
        shop.drain(reject, options={"create_topics": False})
    assert not shop.kafka.partitions(shop.dead)


def test_a_compacted_dead_letter_topic_is_refused_before_anything_is_made(shop):
    shop.kafka.create(name=shop.dead, config={"cleanup.policy": "compact"})
    with pytest.raises(KpctlError, match="compacted") as refused:
        shop.drain(reject)
    assert (refused.value.exit_code, shop.kafka.partitions(shop.retry)) == (2, 0)


def test_a_forward_keeps_its_partition_where_the_destination_has_it(make_shop):
    shop = make_shop(4)
    shop.kafka.create(name=shop.dead, partitions=2)
    shop.send({"key": b"", "value": b"%d" % (n % 4), "partition": n % 4} for n in range(10_000))
    assert shop.drain(lambda record: 1 / 0, policy={"retries": 1}).deadlettered == 10_000
    assert all(m.partition() == int(m.value()) for m in shop.kafka.read(shop.retry))
    assert all(m.partition() == int(m.value()) for m in shop.dead_letters() if m.value() < b"2")


@pytest.fixture
def failing_forward(line):
    """A running consumer whose dead-letter topic has gone, with one record to put there."""
    failed = threading.Event()
    hooks = Hooks(on_forward_error=lambda record, error: failed.set())
    settings = {**QUICK_TO_FAIL, "topic.metadata.propagation.max.ms": 100}
    consumer = line.consumer(reject, settings=settings, options={"hooks": hooks}).start()
    wait_until(lambda: consumer.snapshot().ready)
    line.kafka.delete(line.dead)
    line.send([1])
    assert failed.wait(60)
    return consumer


def test_the_offset_stays_while_a_forward_fails_and_moves_when_it_recovers(line, failing_forward):
    assert line.dead in wait_until(lambda: failing_forward.snapshot().problem)
    assert line.committed() == 0
    line.kafka.create(name=line.dead)
    wait_until(lambda: line.committed() == 1)
    assert [message.value() for message in line.dead_letters()] == [b"1"]
    assert failing_forward.snapshot().problem is None


def test_a_stop_while_a_forward_fails_commits_nothing(line, failing_forward):
    failing_forward.close()
    assert (line.committed(), failing_forward.summary.deadlettered) == (0, 0)


def test_a_dead_letter_at_the_size_limit_loses_its_trace_and_never_its_payload(make_shop):
    shop = make_shop(1, {"max.message.bytes": "50000"})
    shop.kafka.create(name=shop.dead, partitions=1, config={"max.message.bytes": "51000"})
    values = [b"small", random.Random(1).randbytes(49_900), b"fits if compressed" * 100_000]
    shop.send(values, settings={"compression.type": "zstd", "batch.num.messages": 1})
    shop.drain(reject)
    has_trace = {m.value(): "kp-error-trace" in dict(m.headers()) for m in shop.dead_letters()}
    assert has_trace == dict(zip(values, [True, False, True], strict=True))


def test_a_forward_that_can_never_fit_stops_uncommitted_and_names_the_setting(line):
    line.kafka.create(name=line.dead, config={"max.message.bytes": "20000"})
    line.send([b"small", random.Random(1).randbytes(30_000)])
    with pytest.raises(KpctlError, match=f"{line.topic}:0:1 .*max.message.bytes") as stopped:
        line.drain(reject)
    assert (stopped.value.exit_code, line.committed()) == (5, 1)


def test_a_header_name_that_is_not_utf8_is_reported_and_never_dropped_unasked(line, caplog):
    # The good records warm the call site, which is when the client's fault can go unnoticed.
    good, odd = {"value": b"", "headers": [("a", b"1")]}, [(not_utf8(), b"1")]
    line.send([*[good] * 200, {"value": b"", "headers": odd}, {"value": b"bad", "headers": odd}])
    with pytest.raises(KpctlError, match=f"--park {line.topic}:0:201"):
        line.drain(lambda record: record.value and record.headers)
    assert "not UTF-8" in caplog.text
    assert line.committed() == 201
    line.drain(reject, options={"park": [f"{line.topic}:0:201"]})
    assert [message.value() for message in line.dead_letters()] == [b"bad"]
