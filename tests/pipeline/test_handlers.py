"""Every kind of handler, with its order, timeouts, middleware and hooks."""

import asyncio
import base64
import gc
import os
import random
import sys
import threading
import time
import weakref
from collections import Counter, defaultdict
from pathlib import Path

import pytest

from kpctl import BatchFailure, Command, Hooks, KpctlError, Producer, Record, Unretriable
from tests.support.plain import wait_until

KEYS = [None, b"", b"a", b"b", b"c", b"d"]


def errors(shop):
    said = {m.value(): dict(m.headers()) for m in shop.dead_letters()}
    return {value: (h["kp-error-type"], h["kp-error-message"]) for value, h in said.items()}


@pytest.mark.parametrize("kind", ["threads", "tasks", "batches"])
@pytest.mark.parametrize("order", ["key", "partition"])
def test_concurrent_calls_keep_each_lane_in_order(shop, kind, order):
    seen, draw = defaultdict(list), random.Random(1)

    def note(record):
        lane = record.key if order == "key" else record.partition
        seen[lane].append((record.partition, record.offset))

    def plain(record):
        time.sleep(draw.random() / 1000)
        note(record)

    async def on_loop(record):
        await asyncio.sleep(draw.random() / 1000)
        note(record)

    handler = {"threads": plain, "tasks": on_loop, "batches": lambda rs: list(map(plain, rs))}[kind]
    shop.send({"key": draw.choice(KEYS), "value": b""} for _ in range(600))
    shop.drain(handler, concurrency=8, order=order, batch_size=7 if kind == "batches" else None)
    assert len({place for places in seen.values() for place in places}) == 600
    assert all(places == sorted(places) for lane, places in seen.items() if lane is not None)


def test_one_slow_key_holds_up_only_itself(line):
    release = threading.Event()
    line.send(
        {"key": b"slow" if n % 10 == 0 else b"%d" % (n % 7), "value": b""} for n in range(300)
    )
    consumer = line.consumer(lambda r: r.key == b"slow" and release.wait(), concurrency=2).start()
    wait_until(lambda: consumer.summary.handled == 270)
    assert line.committed() == 0
    release.set()
    wait_until(lambda: line.committed() == 300)


def test_without_order_one_key_runs_many_at_once(line):
    together = threading.Barrier(4, timeout=60)
    line.send({"key": b"k", "value": b""} for _ in range(8))
    summary = line.drain(lambda record: together.wait(), concurrency=4, order="none")
    assert (summary.handled, summary.retried) == (8, 0)


def test_cancellation_and_exit_in_a_handler_are_failures_like_any_other(line):
    async def leave():
        sys.exit(3)

    async def handle(record):
        if record.value == b"0":
            raise asyncio.CancelledError
        if record.value == b"1":
            asyncio.current_task().cancel()
            await asyncio.sleep(60)
        if record.value == b"2":
            await asyncio.create_task(leave())

    assert line.send(range(4)).drain(handle, policy={"retries": 1}).handled == 1
    kinds = {value: kind.rpartition(b".")[2] for value, (kind, _) in errors(line).items()}
    assert kinds == {b"0": b"CancelledError", b"1": b"CancelledError", b"2": b"SystemExit"}


def test_a_plain_function_that_returns_a_coroutine_is_still_awaited(line):
    async def handle(record):
        raise Unretriable("ran")

    assert line.send([1]).drain(lambda record: handle(record)).deadlettered == 1


def test_a_timeout_cancels_a_task(line):
    cancelled = []

    async def handle(record):
        try:
            await asyncio.sleep(600)
        finally:
            cancelled.append(record.attempt)

    line.send([1]).drain(handle, handler_timeout="50ms", policy={"retries": 1})
    assert (cancelled, errors(line)[b"1"][0]) == ([1, 2], b"HandlerTimeout")


def test_a_key_never_runs_beside_its_own_overdue_thread(line):
    release, calls = threading.Event(), []

    def handle(record):
        calls.append(record.value)
        if record.value == b"0":
            release.wait()

    line.send({"key": key, "value": b"%d" % n} for n, key in enumerate([b"a", b"a", b"b"]))
    summary = line.drain(handle, handler_timeout="500ms", policy={"retries": 1})
    release.set()
    assert (calls, summary.handled, summary.deadlettered) == ([b"0", b"2"], 1, 2)
    assert b"an earlier call for this key" in errors(line)[b"1"][1]


def test_a_command_gets_bytes_as_data_and_its_status_is_the_outcome(line, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    hostile = b"$(touch pwned); `touch pwned`\xff"
    script = """
        cat > "$KPCTL_OFFSET.value"
        printf %s "${KPCTL_KEY-unset} $KPCTL_KEY_B64 $KPCTL_TOPIC $KPCTL_PARTITION $KPCTL_ATTEMPT" \
            > "$KPCTL_OFFSET.env"
        case $KPCTL_OFFSET in
            2) head -c 9000 /dev/zero | tr '\\0' x >&2; echo ' bad total' >&2; exit 65;;
            3) exit 79;;
            4) exit 1;;
            5) kill -9 $$;;
        esac
    """
    line.send([{"key": hostile, "value": hostile}, {"key": b"a\0b", "value": None}, 2, 3, 4, 5])
    summary = line.drain(Command(script), policy={"retries": 1})
    assert (summary.handled, summary.omitted, summary.retried) == (2, 1, 2)
    assert Path("0.value").read_bytes() == hostile
    assert Path("0.env").read_bytes().startswith(hostile + b" " + base64.b64encode(hostile))
    assert Path("1.env").read_text() == f"unset YQBi {line.topic} 0 1"
    assert not Path("pwned").exists()
    said = errors(line)
    assert said.pop(b"2")[1].endswith(b"xx bad total")
    assert said == {
        b"4": (b"CommandFailed", b"exit status 1"),
        b"5": (b"CommandFailed", b"killed by signal 9"),
    }


def test_a_command_that_does_not_exist_stops_the_consumer(line):
    result = line.send([1]).cli(*line.consume, "--exec", "./no-such-script.sh", expect=5)
    assert "no-such-script.sh" in result.err.splitlines()[-1]
    assert (line.committed(), line.dead_letters()) == (0, [])


@pytest.mark.parametrize("ending", ["timeout", "stop"])
def test_no_child_outlives_a_timeout_or_the_stop(line, tmp_path, ending):
    def is_gone(pid):
        state = os.popen(f"ps -o stat= -p {pid}").read().strip()
        return not state or state.startswith("Z")

    pids = tmp_path / "pids"
    consumer = line.send([1]).consumer(
        Command(f"sleep 600 & echo $$ $! > {pids}.new; mv {pids}.new {pids}; wait"),
        handler_timeout="2s" if ending == "timeout" else None,
        policy={"retries": 0},
        options={"drain_timeout": "100ms"},
    )
    consumer.start(until_drained=True)
    wait_until(pids.exists)
    if ending == "timeout":
        consumer.wait()
    else:
        with pytest.raises(KpctlError, match="--drain-timeout"):
            consumer.close()
    wait_until(lambda: all(map(is_gone, pids.read_text().split())))
    assert len(line.dead_letters()) == (ending == "timeout")


def test_batches_of_11_deliver_all_500_with_the_short_last_one(shop):
    batches = []
    shop.send(range(500)).drain(batches.append, batch_size=11, batch_wait="100ms")
    assert sorted(int(record.value) for batch in batches for record in batch) == list(range(500))
    assert max(map(len, batches)) == 11


@pytest.mark.parametrize("names_them", [True, False])
@pytest.mark.parametrize("mode", ["topic", "blocking"])
def test_only_a_batchs_bad_records_are_retried_and_dead_lettered(line, names_them, mode):
    stored = []

    def store(records):
        bad = {record: OSError("bad row") for record in records if record.offset in (4, 17)}
        if bad and not names_them:
            raise OSError("bad row")
        stored.extend(record.offset for record in records if record not in bad)
        if bad:
            raise BatchFailure(bad)

    line.send({"key": b"%d" % n, "value": b"", "headers": {"n": str(n)}} for n in range(30))
    summary = line.drain(store, batch_size=20, policy={"retries": 2, "retry_mode": mode})
    assert (sorted(stored), summary.retried) == (sorted(set(range(30)) - {4, 17}), 4)
    assert sorted((m.key(), m.headers()[0]) for m in line.dead_letters()) == [
        (b"17", ("n", b"17")),
        (b"4", ("n", b"4")),
    ]


def test_the_first_middleware_is_outermost_and_forwards_keep_the_original_bytes(line):
    results = []

    def adding_five(handler):
        return lambda record: handler(record.replace(value=b"%d" % (int(record.value) + 5)))

    def keeping(handler):
        return lambda record: results.append((record.value, handler(record)))

    line.send([1, 5, -5])
    line.drain(lambda r: int(r.value) ** 2 or 1 / 0, middleware=[keeping, adding_five])
    assert results == [(b"1", 36), (b"5", 100)]
    assert [message.value() for message in line.dead_letters()] == [b"-5"]


def test_middleware_that_could_drop_a_coroutine_is_refused(line):
    async def handle(record: Record): ...

    with pytest.raises(KpctlError, match="must return an async def"):
        line.drain(handle, middleware=[lambda handler: lambda record: None])


def test_hooks_hear_each_outcome_and_one_that_raises_changes_nothing(line):
    heard, loops = [], set()

    def hook(name):
        async def hear(record=None, error=None):
            loops.add(asyncio.get_running_loop())
            heard.append(name)
            if record:
                raise RuntimeError("a broken hook")

        return hear

    async def handle(record):
        loops.add(asyncio.get_running_loop())
        return 1 / int(record.value)

    names = ("on_start", "on_success", "on_retry", "on_dead_letter", "on_stop")
    hooks = Hooks(**{name: hook(name) for name in names})
    summary = line.send([1, 0]).drain(handle, policy={"retries": 2}, options={"hooks": hooks})
    assert Counter(heard) == {**dict.fromkeys(names, 1), "on_retry": 2}
    assert (heard[0], heard[-1], len(loops)) == ("on_start", "on_stop", 1)
    assert (summary.handled, summary.deadlettered, line.committed()) == (1, 1, 2)


@pytest.mark.parametrize("mode", ["topic", "blocking"])
def test_a_record_is_handled_only_when_what_it_sent_was_acknowledged(line, cluster, mode):
    receipts = line.kafka.create("receipts", 1, {"max.message.bytes": "5000"})
    line.send([b"small", random.Random(1).randbytes(9000), b"tiny"])
    with Producer(cluster) as producer:

        def handle(record):
            producer.send(receipts, record.value)

        summary = line.drain(handle, policy={"retries": 1, "retry_mode": mode})
    assert (summary.handled, summary.deadlettered) == (2, 1)
    assert [message.value() for message in line.kafka.read(receipts)] == [b"small", b"tiny"]


@pytest.mark.parametrize("batch_size", [None, 3])
@pytest.mark.parametrize("on_loop", [False, True])
def test_failed_records_are_freed_without_the_cycle_collector(line, on_loop, batch_size):
    class Tracked(Exception):
        def __init__(self):
            alive.add(self)

    def plain(record):
        raise Tracked

    async def awaited(record):
        raise Tracked

    alive = weakref.WeakSet()
    gc.disable()
    try:
        line.send(range(50)).drain(awaited if on_loop else plain, batch_size=batch_size)
        assert len(alive) < 5
    finally:
        gc.enable()


@pytest.mark.parametrize("concurrency", [1, 50])
def test_large_records_do_not_pile_up_in_a_handlers_reference_cycles(line, concurrency):
    class Node:
        pass

    async def leave_a_cycle(record):
        node = Node()
        node.itself, node.record = node, record
        alive.add(node)
        await asyncio.sleep(0.002 * concurrency)
        most.append(len(alive))

    alive, most = weakref.WeakSet(), []
    line.send([b"x" * 500_000] * 1500).drain(leave_a_cycle, concurrency=concurrency)
    assert len(most) == 1500 and max(most) < 750
