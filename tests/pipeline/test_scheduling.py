import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kpctl import Record
from kpctl.kafka.admin import Topic
from kpctl.pipeline import backpressure
from kpctl.pipeline.gate import Gate
from kpctl.pipeline.job import Feed, Job
from kpctl.pipeline.offsets import OffsetTracker
from kpctl.pipeline.partition import Partition
from kpctl.pipeline.scheduling import LANES, WorkQueue
from kpctl.pipeline.topology import Stream


class Taker:
    woken = False

    def wake(self):
        self.woken = True


def jobs(keys, feed=None, start=0):
    feed = feed or Feed("g")
    return [Job(Record(key=key)._message, n, feed) for n, key in enumerate(keys, start)]


@given(
    st.lists(st.sampled_from([None, b"", b"a", b"b", b"c"])),
    st.integers(1, 4),
    st.booleans(),
    st.randoms(use_true_random=False),
)
def test_each_key_runs_in_order_on_one_taker_at_a_time(keys, most, mixed, draw):
    queue, arriving, ran = WorkQueue(LANES["key"], mixed=mixed), jobs(keys), []
    runs = {Taker(): [] for _ in range(3)}
    for step in range(6 * len(keys)):
        if arriving and (step >= 2 * len(keys) or draw.random() < 0.4):
            queue.add([arriving.pop(0)])
        taker = draw.choice(list(runs))
        runs[taker], _ = queue.take(taker, most)
        elsewhere = {job.key for other, run in runs.items() if other is not taker for job in run}
        assert not ({job.key for job in runs[taker]} - {None}) & elsewhere
        assert mixed or len({job.key or job.position for job in runs[taker] if job.key != b""}) < 2
        ran += runs[taker]
    for taker in runs:
        while run := queue.take(taker, most)[0]:
            ran += run
    assert sorted(job.position for job in ran) == list(range(len(keys)))
    for key in {*keys} - {None}:
        positions = [job.position for job in ran if job.key == key]
        assert positions == sorted(positions)


def test_a_short_batch_waits_its_time_and_a_full_one_does_not():
    now = [0.0]
    queue, taker = WorkQueue(None, batch_wait=0.1, clock=lambda: now[0]), Taker()
    queue.add(jobs([None] * 4))
    assert len(queue.take(taker, 3)[0]) == 3
    assert queue.take(taker, 3) == ([], 0.1)
    now[0] = 0.1
    assert len(queue.take(taker, 3)[0]) == 1


def test_dropping_a_revoked_feed_frees_its_lanes_for_the_others():
    queue, revoked, taker = WorkQueue(LANES["key"]), Feed("g"), Taker()
    queue.add(jobs([b"a", b"a"], revoked) + jobs([b"a"], start=9))
    revoked.live = False
    queue.drop_dead()
    assert [job.position for job in queue.take(taker, 5)[0]] == [9]


def test_the_slowdown_rises_with_failures_falls_with_successes_and_is_capped():
    gate, waits = Gate(slowdown=1), []
    for outcome in ("retriable", "retriable", None, None, None):
        gate.report("worker", outcome, 0)
        waits.append(gate.reserve(1, 0))
    assert waits == [1.5, 2.25, 1.5, 0, 0]
    for _ in range(5000):
        gate.report("worker", "retriable", 0)
    assert gate.reserve(1, 0) == 60


def test_the_rate_spaces_records_evenly():
    gate = Gate(rate=10)
    assert [gate.reserve(2, 5) for _ in range(3)] == pytest.approx([0, 0.2, 0.4], abs=0.03)


def test_the_breaker_trips_on_retriable_failures_in_a_row_and_lets_one_probe_through():
    gate = Gate(breaker=2)
    for outcome in ("retriable", None, "retriable", "unretriable", "unretriable"):
        gate.report("a", outcome, 0)
    assert not gate.tripped
    gate.report("a", "retriable", 0)
    assert [gate.enter("a", 0), gate.enter("a", 1), gate.enter("b", 1)] == [0.25, 0, math.inf]
    gate.report("a", "retriable", 1)
    assert [gate.enter("b", 1), gate.enter("b", 2)] == [0.5, 0]
    gate.report("b", None, 2)
    assert [gate.enter("a", 2), gate.enter("b", 2)] == [0, 0]


def test_only_a_partition_that_stays_full_is_paused_until_its_low_water_mark():
    topic, streams = Topic("t", 2, None), {"t": Stream("t", "r", "d", None)}
    stuck, free = (Partition(topic, n, streams, OffsetTracker(), group="g", code=n) for n in (0, 1))
    partitions, limit = {p.place: p for p in (stuck, free)}, backpressure.PARTITION_RECORDS
    pressure = backpressure.Backpressure()
    stuck.tracker.deliver(range(limit), [1] * limit)
    pressure.saw(stuck.place, limit, limit)
    assert pressure.advise(partitions, 0) == ([], [], 0)
    assert pressure.advise(partitions, 1).pause == [stuck.place]
    stuck.tracker.finish(range(limit // 10))
    assert pressure.advise(partitions, 2)[:2] == ([], [])
    stuck.tracker.finish(range(limit // 10, limit // 2))
    assert pressure.advise(partitions, 3).resume == [stuck.place]
