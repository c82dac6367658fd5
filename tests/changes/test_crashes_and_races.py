import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from kpctl import (
    DeadLetterQueue,
    ReplayOptions,
    Selection,
    plan_discard,
    plan_replay,
    run_marks,
    run_replay,
)
from kpctl.dlq.history import topic_history
from kpctl.dlq.ledger import lease
from kpctl.dlq.ledger.entries import Action, Entry
from kpctl.dlq.ledger.offsets import OffsetSet
from kpctl.dlq.ledger.writer import LedgerWriter, transactional_id
from kpctl.errors import Refused
from kpctl.kafka.transactions import Fenced
from tests.support.outage import Outage, numbered
from tests.support.plain import wait_until


def interrupt(queue, selection=None, **options):
    """Runs a replay until its first batch, of ten, is committed."""
    stop = Event()
    plan = plan_replay(queue, selection or Selection(), ReplayOptions(rate=40, **options))
    result = run_replay(queue, plan, progress=lambda *_: stop.set(), stop=stop)
    assert (result.sent, result.complete) == (10, False)
    return result


def test_a_rerun_after_sigkill_finishes_with_no_duplicate_and_no_later_arrival(kafka, cli, cluster):
    outage = Outage(kafka, partitions=3)
    outage.fail(20_000)
    command = ("dlq", "replay", outage.dlq, "--all", "--yes")
    first = cli.start(*command, "--rate", 2000)
    wait_until(lambda: outage.copies("read_uncommitted"))
    first.kill()
    first.wait()
    outage.fail(5)

    rerun = cli(*command, "-o", "json")
    assert "Resuming run" in rerun.err
    assert 0 < rerun.json()["sent"] <= 20_000
    assert sorted(outage.values()) == sorted(numbered(range(20_000)))
    with DeadLetterQueue(cluster, outage.dlq) as queue:
        assert len(list(queue.select())) == 5


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_progress_and_frees_the_lease(outage, cli, queue, number):
    outage.fail(500)
    command = ("dlq", "replay", outage.dlq, "--all", "--yes", "--rate", 20, "-o", "json")
    process = cli.start(*command, stdout=subprocess.PIPE)
    wait_until(outage.copies)
    process.send_signal(number)
    assert b'"complete": false' in process.communicate(timeout=60)[0]
    assert process.returncode == 128 + number

    assert topic_history(queue)[-1].action == "stopped"
    run_replay(queue, plan_replay(queue, Selection()))
    assert outage.values() == numbered(range(500))


def test_a_batch_left_open_by_a_crash_is_aborted_and_sent_once(kafka, outage, replay):
    outage.fail(2)
    crashed = kafka.producer({"transactional.id": transactional_id(outage.dlq)})
    crashed.init_transactions()
    crashed.begin_transaction()
    crashed.produce(outage.topic, numbered([0])[0])
    crashed.flush()

    replay()
    assert outage.values() == numbered([0, 1])


def test_a_resumed_run_keeps_its_limit(outage, queue, replay):
    outage.fail(40)
    first = interrupt(queue, Selection(limit=25))
    second = replay(Selection(limit=25))
    assert (second.run, second.sent) == (first.run, 15)
    assert outage.values() == numbered(range(25))


def test_a_resumed_run_still_reports_what_cannot_be_sent(outage, queue, replay):
    outage.fail(20)
    outage.fail(1, origin_topic=None)
    interrupt(queue)
    result = replay()
    assert (result.sent, result.failed, result.complete) == (10, 1, False)
    assert not queue.refresh().unfinished


def test_a_resumed_again_does_not_start_over(outage, queue, replay):
    outage.fail(25)
    replay()
    interrupt(queue, again=True)
    replay(again=True)
    assert outage.values() == numbered(range(25)) * 2


def test_a_run_stops_when_its_topic_is_recreated_under_it(kafka, outage, queue):
    def recreate(*_):
        kafka.delete(outage.dlq)
        kafka.create(name=outage.dlq, partitions=1)
        outage.fail(30)

    outage.fail(30)
    plan = plan_replay(queue, Selection(), ReplayOptions(rate=40))
    assert "recreated" in run_replay(queue, plan, progress=recreate).problem
    assert outage.values() == numbered(range(10))


def test_what_a_colleague_settles_after_the_plan_is_not_sent(outage, queue, replay):
    outage.fail(4)
    plan = plan_replay(queue, Selection(), ReplayOptions(again=True))
    replay(Selection(ids="0:0"))
    run_marks(queue, plan_discard(queue, Selection(ids="0:1")))
    outage.fail(1)

    result = run_replay(queue, plan)
    assert (result.sent, result.skipped, result.complete) == (2, 2, True)
    assert outage.values() == numbered([0, 2, 3])


def test_a_second_writer_is_refused_while_the_first_is_alive(outage, queue):
    outage.fail(1)
    plan = plan_discard(queue, Selection())
    with LedgerWriter(queue.reader, queue.topic, "replay") as idle:
        with pytest.raises(Refused, match=f"is running `replay` .*run {idle.run}"):
            run_marks(queue, plan)
        idle.commit(Entry(Action.ALIVE))
    assert run_marks(queue, plan).marked == 1


def test_a_fenced_writer_writes_nothing_ever_again(outage, queue, replay, states, monkeypatch):
    monkeypatch.setattr(lease, "LEASE", 0)
    outage.fail(2)
    with LedgerWriter(queue.reader, queue.topic, "discard") as sleeper:
        replay(Selection(ids="0:0"))
        for _ in range(2):
            with pytest.raises(Fenced):
                sleeper.commit(Entry(Action.DISCARD, offsets=OffsetSet.of([(0, 1)])))
    assert states() == ["replayed", "open"]


def test_writers_that_ignore_the_lease_still_send_each_record_once(outage, cluster, monkeypatch):
    monkeypatch.setattr("kpctl.dlq.ledger.writer.wait_for_turn", lambda *_: None)
    outage.fail(300)

    def take_turns(_):
        fenced = 0
        with DeadLetterQueue(cluster, outage.dlq) as queue:
            while (plan := plan_replay(queue, Selection(), ReplayOptions(rate=200))).count:
                try:
                    fenced += "took over" in (run_replay(queue, plan).problem or "")
                except Fenced:
                    fenced += 1
                if fenced == 3:
                    break
        return fenced

    with ThreadPoolExecutor(2) as pool:
        assert sum(pool.map(take_turns, range(2))) > 0
    with DeadLetterQueue(cluster, outage.dlq) as queue:
        run_replay(queue, plan_replay(queue, Selection()))
    assert sorted(outage.values()) == sorted(numbered(range(300)))


def test_a_killed_run_shows_as_stalled_and_can_be_cancelled(outage, cli, queue, replay):
    outage.fail(200)
    process = cli.start("dlq", "replay", outage.dlq, "--all", "--yes", "--rate", 4)
    wait_until(lambda: "running" in [event.action for event in topic_history(queue)])
    process.kill()
    wait_until(lambda: topic_history(queue)[-1].action == "stalled")
    stalled = cli("dlq", "history", outage.dlq, "-o", "json").json()[-1]

    cli("dlq", "replay", outage.dlq, "--cancel", stalled["run"], "--yes")
    assert topic_history(queue)[-1].action == "cancel"
    outage.fail(1)
    assert replay().run != stalled["run"]
    assert outage.values() == numbered(range(201))
