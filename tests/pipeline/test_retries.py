import threading
import time
from collections import Counter
from itertools import count, pairwise, product

import pytest

from kpctl import Consumer, Fatal, KpctlError, Omit, Policy, Retry, Route, Unretriable
from tests.support.plain import wait_until

DAY = 86_400_000
ODD_HEADERS = [("a", b"1"), ("b", b"\xc3\x28\x00\xff"), ("a", b"3"), ("null", None), ("none", b"")]


def fail(record):
    raise TimeoutError("down")


@pytest.mark.parametrize("retries", [0, 3, 10])
@pytest.mark.parametrize("mode", ["topic", "blocking"])
def test_n_retries_are_n_plus_one_calls_and_one_dead_letter(line, retries, mode):
    seen = []

    def handle(record):
        seen.append((record.attempt, record.topic, record.offset))
        fail(record)

    line.send([7]).drain(handle, policy={"retries": retries, "retry_mode": mode})
    assert seen == [(attempt, line.topic, 0) for attempt in range(1, retries + 2)]
    (letter,) = line.dead_letters()
    assert dict(letter.headers())["kp-attempts"] == b"%d" % (retries + 1)


def test_bytes_pass_unchanged_through_retry_dead_letter_and_replay(line, cli):
    pairs = list(product([None, b"", b"\xff\x00"], repeat=2))
    seen = set()

    def handle(record):
        assert record.headers == ODD_HEADERS
        seen.add((record.key, record.value, record.attempt))
        fail(record)

    line.send({"key": key, "value": value, "headers": ODD_HEADERS} for key, value in pairs)
    line.drain(handle, policy={"retries": 1})
    cli("dlq", "replay", line.dead, "--all", "--yes")
    assert seen == {(*pair, attempt) for pair in pairs for attempt in (1, 2)}
    for copies in (
        line.kafka.read(line.retry),
        line.dead_letters(),
        line.kafka.read(line.topic)[9:],
    ):
        assert Counter((m.key(), m.value()) for m in copies) == Counter(pairs)
        for message in copies:
            own = [name for name, _ in message.headers()[5:]]
            assert message.headers()[:5] == ODD_HEADERS
            assert len(own) == len(set(own))
            assert all(name.startswith("kp-") for name in own)


def test_a_forward_is_stamped_now_and_keeps_the_old_time_in_a_header(make_shop):
    shop = make_shop(1, {"retention.ms": "-1"})
    old, times = int(time.time() * 1000) - 30 * DAY, set()
    shop.send([{"value": b"x", "timestamp": old}])
    shop.drain(lambda record: times.add(record.timestamp) or 1 / 0, policy={"retries": 1})
    assert times == {old}
    for (message,) in (shop.kafka.read(shop.retry), shop.dead_letters()):
        assert abs(message.timestamp()[1] / 1000 - time.time()) < 300
        assert dict(message.headers())["kp-origin-timestamp"] == b"%d" % old


def test_key_and_headers_survive_every_way_into_the_dead_letter_topic(line):
    release = threading.Event()

    def handle(record):
        if record.key == b"permanent":
            raise Unretriable("no")
        if record.key == b"decode":
            record.json()
        if record.key == b"timeout":
            release.wait()
        fail(record)

    keys = [b"exhausted", b"permanent", b"decode", b"timeout"]
    line.send({"key": key, "value": b"{", "headers": ODD_HEADERS} for key in keys)
    line.drain(handle, policy={"retries": 1}, handler_timeout="1s")
    release.set()
    assert all(message.headers()[:5] == ODD_HEADERS for message in line.dead_letters())
    said = {m.key(): dict(m.headers()) for m in line.dead_letters()}
    assert {key: (h["kp-error-type"], h["kp-error-class"]) for key, h in said.items()} == {
        b"exhausted": (b"TimeoutError", b"retriable"),
        b"permanent": (b"Unretriable", b"unretriable"),
        b"decode": (b"DecodeError", b"unretriable"),
        b"timeout": (b"HandlerTimeout", b"retriable"),
    }
    assert b"in fail\n" in said[b"exhausted"]["kp-error-trace"]


def test_wrapped_errors_are_dead_lettered_or_omitted_after_one_call(line):
    calls = []

    def handle(record):
        calls.append(record.value)
        raise RuntimeError from (Omit() if record.value == b"0" else Unretriable())

    summary = line.send([0, 1]).drain(handle)
    assert (calls, summary.omitted, line.committed()) == ([b"0", b"1"], 1, 2)
    assert [message.value() for message in line.dead_letters()] == [b"1"]
    assert not line.kafka.read(line.retry)


@pytest.mark.parametrize("mode", ["topic", "blocking"])
def test_a_retry_is_never_early_and_waiting_takes_no_cpu(line, mode):
    calls = []

    def handle(record):
        calls.append((time.time(), time.process_time()))
        fail(record)

    line.send([1]).drain(handle, policy={"backoff": "300ms", "jitter": 0, "retry_mode": mode})
    gaps = [later[0] - earlier[0] for earlier, later in pairwise(calls)]
    assert all(gap >= least for gap, least in zip(gaps, [0.3, 0.6, 1.2], strict=True))
    assert calls[-1][1] - calls[0][1] < sum(gaps) / 2


def test_a_long_wait_does_not_delay_a_short_one_and_a_restart_repeats_neither(line):
    calls = []

    def handle(record):
        calls.append((record.value, record.attempt))
        if record.attempt == 1:
            raise Retry(after="10m" if record.value == b"0" else "50ms")

    for value in (1, 2):
        line.send([0, 1] if value == 1 else [2])
        with line.consumer(handle).start() as consumer:
            wait_until(lambda consumer=consumer: consumer.summary.handled)
            assert consumer.snapshot().topics[line.topic].retries_waiting == 1
    assert calls == [(b"0", 1), (b"1", 1), (b"1", 2), (b"2", 1), (b"2", 2)]
    assert line.kafka.committed(line.group, line.retry) == {0: 0}


def test_blocking_retries_keep_order_and_need_no_retry_topic(line):
    calls = []

    def handle(record):
        calls.append(int(record.value))
        if record.value == b"1" and record.attempt < 5:
            fail(record)

    line.send(range(3)).drain(handle, policy={"retries": "forever", "retry_mode": "blocking"})
    assert calls == [0, 1, 1, 1, 1, 1, 2]
    assert not line.kafka.partitions(line.retry)


def test_a_stop_cuts_a_blocking_wait_short_and_commits_nothing_for_it(line):
    policy = {"retries": "forever", "retry_mode": "blocking", "backoff": "10m"}
    with line.send([1]).consumer(fail, policy=policy).start() as consumer:
        wait_until(lambda: consumer.summary.retried)
    assert (line.committed(), line.dead_letters()) == (0, [])


def test_a_handler_failing_every_third_call_ends_with_500_distinct_successes(make_shop):
    shop, calls, done = make_shop(5), count(1), []

    def handle(record):
        if next(calls) % 3 == 0:
            fail(record)
        done.append(int(record.value))

    shop.send({"value": b"%d" % n, "partition": n % 5} for n in range(500))
    shop.drain(handle, policy={"retries": "forever"})
    assert sorted(done) == list(range(500))


def test_shared_retry_and_dead_letter_topics_serve_each_topics_own_handler(shop, kafka, cluster):
    refunds, calls = kafka.create("refunds", 5), []
    shop.send([1])
    kafka.send(refunds, [b"2"])

    def route(topic):
        def handle(record):
            calls.append((topic, record.topic))
            fail(record)

        shared = {"retry_topic": "{group}-retry", "deadletter_topic": "{group}-deadletter"}
        return Route(topic, handle, policy=Policy(retries=1, backoff=0), **shared)

    with Consumer(cluster, shop.group, route(shop.topic), route(refunds)) as consumer:
        consumer.run(until_drained=True)
    assert Counter(calls) == {(shop.topic, shop.topic): 2, (refunds, refunds): 2}
    assert (
        len(kafka.read(f"{shop.group}-retry")) == len(kafka.read(f"{shop.group}-deadletter")) == 2
    )


def test_retry_headers_count_only_on_a_retry_topic_and_only_for_their_group(line):
    def headers(group, topic=line.topic, due="0"):
        origin = {"kp-origin-topic": topic, "kp-origin-partition": "0", "kp-origin-offset": "9"}
        return {**origin, "kp-group": group, "kp-attempts": "2", "kp-due": due}

    calls = {}
    line.send([{"value": b"copied", "headers": headers("other", due="253402300799000")}])
    line.kafka.create(name=line.retry, partitions=1)
    retries = {
        b"theirs": headers("other"),
        b"ours": headers(line.group),
        b"year 9999": headers(line.group, due="253402300799000"),
        b"stray": headers(line.group, topic="elsewhere"),
        b"bare": {},
    }
    line.kafka.send(line.retry, ({"value": v, "headers": h} for v, h in retries.items()))
    line.drain(lambda record: calls.update({record.value: (record.attempt, record.headers)}))
    assert calls == {b"copied": (1, []), b"ours": (3, []), b"year 9999": (3, []), b"bare": (1, [])}
    assert [message.value() for message in line.dead_letters()] == [b"stray"]


def test_a_fatal_error_stops_every_worker_and_leaves_its_record_uncommitted(line):
    def handle(record):
        if record.value == b"5":
            raise Fatal("the schema changed")

    line.send({"key": b"k", "value": b"%d" % n} for n in range(10))
    with pytest.raises(KpctlError, match=f"{line.topic}:0:5 .* the schema changed") as stopped:
        line.drain(handle, concurrency=4)
    assert (stopped.value.exit_code, line.committed(), line.dead_letters()) == (5, 5, [])
