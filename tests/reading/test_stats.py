from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kpctl import Selection
from kpctl.dlq.discovery import find_queues, is_named_like_one
from kpctl.dlq.stats import SPARKLINE_WIDTH, Tally
from kpctl.dlq.summary import summarise
from kpctl.units import now_ms
from tests.support.letters import letter

DAY = 86_400_000


def counted(cause, timestamp=0):
    return SimpleNamespace(
        cause=cause, timestamp=timestamp, state="open", error_type=None, error_message=None
    )


@given(st.lists(st.lists(st.tuples(st.sampled_from("abc"), st.integers(-1, 2**63 - 1)))))
def test_a_tally_does_not_depend_on_how_records_are_batched(batches):
    piecemeal, at_once = Tally(), Tally()
    for batch in batches:
        piecemeal.add(counted(*record) for record in batch)
    at_once.add(counted(*record) for batch in batches for record in batch)
    assert piecemeal.groups() == at_once.groups()
    for group in piecemeal.groups():
        assert group.arrivals.total() == group.count
        assert 0 < len(piecemeal.sparkline(group)) <= SPARKLINE_WIDTH


def test_a_large_cause_stands_out_however_many_distinct_ones_came_first():
    tally = Tally(most=100)
    for start in range(0, 5000, 50):
        late = [counted("outage")] * 5 if start >= 4000 else []
        tally.add([counted(str(number)) for number in range(start, start + 50)] + late)
        assert len(tally.groups()) <= 100
    assert (tally.groups()[0].id, tally.groups()[0].count) == ("outage", 100)
    assert tally.ungrouped + sum(group.count for group in tally.groups()) == 5100


def test_sparklines_share_one_time_axis():
    tally = Tally()
    tally.add([counted("a", 0)] * 8 + [counted("a", 1024), counted("b", 3072)])
    assert [tally.sparkline(group) for group in tally.groups()] == ["█▁  ", "   █"]


def test_states_are_counted_under_the_other_selectors(fill, discard):
    queue = fill([*map(letter, range(5)), letter(5, kind="KeyError", origin="refunds")])
    discard(queue, "0:0", "0:5")

    def counts(by="cause", **selectors):
        report = summarise(queue, Selection(**selectors), by).as_json()
        return report["open"], report["discarded"], [row["count"] for row in report[f"{by}s"]]

    assert counts() == (4, 2, [4])
    assert counts(ids="0:0-1") == (1, 1, [1])
    assert counts(error="KeyError") == (0, 1, [])
    assert counts(state="discarded") == (4, 2, [1, 1])
    assert counts("origin", state="any") == (4, 2, [5, 1])
    assert counts("group") == (4, 2, [4])
    assert counts("key", limit=2) == (2, 0, [1, 1])


def test_stats_says_when_retention_can_delete_an_open_record(fill, discard):
    oldest = now_ms() - 2 * DAY
    records = [letter(timestamp=oldest - 1000), letter(timestamp=oldest), letter()]
    queue = fill(records, config={"retention.ms": str(3 * DAY)})
    discard(queue, "0:0")
    summary = summarise(queue, Selection(state="any"), "cause")
    assert summary.expires == oldest + 3 * DAY
    assert "in 23h" in summary.notes[0]
    kept = summarise(fill(records, config={"retention.ms": "-1"}), Selection(), "cause")
    assert (kept.expires, kept.notes) == (None, [])


@pytest.mark.parametrize(
    "name",
    [
        *("billing-orders-deadletter", "orders.DLT", "orders-dlt", "dlq.orders", "ordersDLQ"),
        *("error.orders.billing", "dead-letter-topic-in", "orders_dead_letters", "g-orders-error"),
    ],
)
def test_the_usual_names_are_recognised(name):
    assert is_named_like_one(name)


@pytest.mark.parametrize("name", ["orders", "billing-orders-retry", "middlt", "terror", "deadline"])
def test_other_names_are_not(name):
    assert not is_named_like_one(name)


def test_topics_are_found_by_name_or_on_request_by_their_headers(kafka, fill, discard):
    queue = fill(map(letter, range(3)))
    discard(queue, "0:0")
    large, plain, unusual = fill([b"x"] * 5001), kafka.create(), kafka.create("sink-rejects")
    kafka.send(plain, [b"x"])
    kafka.send(unusual, [{"headers": [("__connect.errors.topic", plain)]}])
    ours = {queue.topic.name, f"{queue.topic.name}-ledger", large.topic.name, plain, unusual}
    # The broker is shared, and other tests' topics come and go.
    visible = {name: count for name, count in queue.admin.topics().items() if name in ours}
    queue.admin.topics = lambda: visible

    def found(**options):
        queues = find_queues(queue.admin, **options)
        return {q.topic: (q.open, q.total, q.exact, q.dialect) for q in queues}

    named = {queue.topic.name: (2, 3, True, "kpctl"), large.topic.name: (5001, 5001, False, None)}
    assert found() == named
    assert found(probe=True) == {**named, unusual: (1, 1, False, "kafka-connect")}
