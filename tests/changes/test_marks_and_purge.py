from threading import Event

import pytest

from kpctl import Selection, plan_discard, plan_purge, plan_restore, run_marks, run_purge
from kpctl.dlq.history import letter_history, topic_history
from kpctl.errors import Refused


@pytest.fixture
def discard(queue):
    return lambda ids, **more: run_marks(queue, plan_discard(queue, Selection(ids=ids, **more)))


@pytest.fixture
def restore(queue):
    return lambda ids: run_marks(queue, plan_restore(queue, Selection(ids=ids)))


@pytest.fixture
def purge(queue):
    return lambda selection=None: run_purge(queue, plan_purge(queue, selection))


def test_a_discard_marks_one_and_says_that_the_bytes_remain(outage, cli, states):
    outage.fail(10)
    done = cli("dlq", "discard", outage.dlq, "0:5", "--yes", "--reason", "test order")
    assert "bytes remain" in done.out
    assert states() == ["open"] * 5 + ["discarded"] + ["open"] * 4

    assert cli("dlq", "restore", outage.dlq, "--all", "--yes", "-o", "json").json()["restored"] == 1
    assert states() == ["open"] * 10
    events = cli("dlq", "history", outage.dlq, "-o", "json").json()
    assert [(e["action"], e["count"], e["reason"]) for e in events] == [
        ("discard", 1, "test order"),
        ("restore", 1, None),
    ]


def test_discarding_and_restoring_does_not_reopen_a_replayed_record(
    outage, replay, discard, restore, states
):
    outage.fail(1)
    replay()
    discard("0:0", state="replayed")
    restore("0:0")
    assert states() == ["replayed"]


def test_purge_stops_at_the_first_open_record_and_says_what_stays(outage, cli):
    outage.fail(10)
    plan = cli("dlq", "purge", outage.dlq, "0:0-2", "0:4-9", "--dry-run", "-o", "json").json()
    assert (plan["plan"], plan["behind_open"]) == ({"discard": 9, "delete": 3}, 6)
    done = cli("dlq", "purge", outage.dlq, "0:0-2", "0:4-9", "--yes")
    assert "Discarded 9 and deleted 3 records" in done.out
    assert "6 settled records must stay behind open ones" in done.out
    assert outage.stored() == list(range(3, 10))


def test_purge_passes_over_transaction_markers(kafka, outage, purge):
    producer = kafka.producer({"transactional.id": outage.group})
    producer.init_transactions()
    for end in (producer.commit_transaction, producer.abort_transaction) * 2:
        producer.begin_transaction()
        producer.produce(outage.dlq, **outage.letter())
        producer.flush()
        end()
    assert purge(Selection()).deleted == 2
    assert outage.stored() == []


def test_purge_keeps_a_replayed_record_until_its_group_commits_past_the_copy(outage, replay, purge):
    outage.fail(3)
    replay()
    early = purge(Selection(state="any"))
    assert (early.deleted, early.awaited) == (0, 3)

    outage.handle_copies()
    assert purge().deleted == 3
    assert outage.stored() == []


def test_a_twin_is_recognised_after_the_first_was_purged(outage, replay, purge):
    letter = outage.letter()
    outage.add(letter)
    replay()
    outage.handle_copies()
    purge()
    outage.add(letter)
    assert (replay().sent, outage.stored()) == (0, [1])


def test_purge_spares_what_was_restored_or_arrived_after_its_plan(outage, queue, discard, restore):
    outage.fail(5)
    discard("0:0-4")
    plan = plan_purge(queue, Selection())
    restore("0:2")
    outage.fail(1)

    result = run_purge(queue, plan)
    assert (result.deleted, result.behind) == (2, 2)
    assert outage.stored() == [2, 3, 4, 5]


def test_a_purge_that_is_interrupted_before_it_begins_changes_nothing(outage, queue, states):
    outage.fail(2)
    plan, stop = plan_purge(queue, Selection()), Event()
    stop.set()
    with pytest.raises(Refused, match="interrupted"):
        run_purge(queue, plan, stop=stop)
    assert states() == ["open"] * 2


def test_restore_refuses_what_a_purge_has_cut(outage, queue, discard, restore, purge):
    outage.fail(2)
    discard("0:0")
    stale = plan_restore(queue, Selection())
    purge()
    with pytest.raises(Refused, match="after a purge"):
        run_marks(queue, stale)
    with pytest.raises(Refused, match="after a purge"):
        restore("0:0")


def test_purge_refuses_a_compacted_topic(outage, purge, states):
    outage.fail(1, key=b"k")
    outage.kafka.configure(outage.dlq, {"cleanup.policy": "compact"})
    with pytest.raises(Refused, match="compacted"):
        purge(Selection())
    assert states() == ["open"]


def test_history_follows_a_record_through_its_replays(outage, queue, replay, purge):
    outage.fail(2)
    replay(Selection(ids="0:0"), reason="INC-1")
    outage.add(outage.letter(replay_of=f"{outage.dlq}:0:0", replays=1))
    replay(Selection(ids="0:2"), reason="INC-2")

    chain = [("failed", "0:0"), ("replay", "0:0"), ("failed again", "0:2"), ("replay", "0:2")]
    for link in ("0:0", "0:2"):
        assert [(event.action, event.id) for event in letter_history(queue, link)] == chain
    assert [event.reason for event in topic_history(queue)] == ["INC-1", "INC-2"]

    outage.handle_copies()
    purge()
    actions = [event.action for event in letter_history(queue, "0:0")]
    assert actions == ["replay", "purge", "failed again", "replay"]
