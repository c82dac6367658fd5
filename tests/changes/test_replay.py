import random
import time

import pytest
from confluent_kafka.admin import NewPartitions

from kpctl import DeadLetterQueue, ReplayOptions, Selection, plan_replay, run_replay
from kpctl.dlq.marks import plan_discard, run_marks
from kpctl.dlq.replay.pacing import Pacer
from kpctl.errors import ClusterError, MissingTopic, Refused, UsageError
from tests.support.outage import Outage, numbered
from tests.support.plain import unique, wait_until


def test_a_second_replay_from_another_machine_sends_nothing(outage, cli, tmp_path):
    outage.fail(5)
    first = cli("dlq", "replay", outage.dlq, "--all", "--yes", "-o", "json").json()
    assert (first["complete"], first["matched"], first["sent"]) == (True, 5, 5)

    outage.kafka.admin.delete_consumer_groups([outage.group])[outage.group].result()
    elsewhere = {"HOME": str(tmp_path / "elsewhere")}
    second = cli("dlq", "replay", outage.dlq, "--all", "--yes", "-o", "json", env=elsewhere).json()
    assert (second["complete"], second["sent"]) == (True, 0)
    assert outage.values() == numbered(range(5))


def test_a_copy_keeps_its_bytes_and_loses_its_failure(outage, replay):
    headers = [("a", b"1"), ("b", b"\xc3\x28\x00\xff"), ("a", b"3"), ("null", None), ("empty", b"")]
    pairs = [(key, value) for key in (None, b"", b"k") for value in (None, b"", b"\xff")]
    old = 1_600_000_000_000
    outage.add(
        *({**outage.letter(key=k, headers=headers), "value": v, "timestamp": old} for k, v in pairs)
    )
    result = replay()

    copies = outage.copies()
    assert [(copy.key(), copy.value()) for copy in copies] == pairs
    assert copies[4].headers() == [
        *headers,
        ("kp-replay-of", f"{outage.dlq}:0:4".encode()),
        ("kp-replay-run", result.run.encode()),
        ("kp-replays", b"1"),
        ("kp-replay-for", f"{outage.topic}:{outage.group}".encode()),
    ]
    assert abs(copies[0].timestamp()[1] / 1000 - time.time()) < 120


def test_only_the_named_ids_are_replayed(outage, replay, states):
    outage.fail(10)
    replay(Selection(ids=["0:3", "0:7"]))
    assert outage.values() == numbered([3, 7])
    assert states() == ["replayed" if n in (3, 7) else "open" for n in range(10)]


def test_a_limit_takes_the_next_ones_each_time(outage, replay):
    outage.fail(120)
    assert [replay(Selection(limit=50)).sent for _ in range(4)] == [50, 50, 20, 0]
    assert outage.values() == numbered(range(120))


def test_again_resends_what_was_replayed(outage, replay):
    outage.fail(2)
    replay(Selection(ids="0:0"))
    assert replay(Selection(state="replayed")).skipped == 1
    assert replay(again=True).sent == 2
    assert outage.values() == numbered([0, 0, 1])


def test_again_neither_sends_nor_counts_what_was_discarded(outage, queue, replay):
    outage.fail(4)
    run_marks(queue, plan_discard(queue, Selection(ids="0:0")))
    assert "restored first" in plan_replay(queue, Selection(ids="0:0")).lines()[-1]
    replay(Selection(ids="0:1"))
    replay(Selection(limit=2), again=True)
    assert outage.values() == numbered([1, 1, 2])


def test_each_origin_gets_its_own_and_one_without_stays_open(kafka, outage, cli, states):
    others = [kafka.create(partitions=1) for _ in range(2)]
    outage.add(*(outage.letter(origin_topic=name) for name in (outage.topic, *others, None)))
    done = cli("dlq", "replay", outage.dlq, "--all", "--yes", expect=5)

    assert "1 failed: its origin is unknown: give --to TOPIC (0:3)" in done.out
    sent = [message.value() for name in (outage.topic, *others) for message in kafka.read(name)]
    assert sent == numbered(range(3))
    assert states() == ["replayed"] * 3 + ["open"]


def test_a_copy_goes_to_the_recorded_partition_or_else_where_java_puts_its_key(kafka, cluster):
    outage = Outage(kafka, partitions=4)
    outage.add(*(outage.letter(key=b"k", partition=number) for number in range(4)))
    outage.add(outage.letter(b"unknown", key=b"k", origin_partition=None))
    outage.add(outage.letter(b"gone", key=b"k", origin_partition=40))
    kafka.admin.create_partitions([NewPartitions(outage.topic, 7)])[outage.topic].result()
    wait_until(lambda: kafka.partitions(outage.topic) == 7)
    kafka.send(outage.topic, [{"key": b"k", "value": b"by key"}])

    with DeadLetterQueue(cluster, outage.dlq) as queue:
        plan = plan_replay(queue, Selection())
        assert any("partition count" in line for line in plan.lines())
        assert any("partition is gone" in line for line in run_replay(queue, plan).lines())
    placed = {copy.value(): copy.partition() for copy in outage.copies()}
    assert [placed[value] for value in numbered(range(4))] == [0, 1, 2, 3]
    assert placed[b"unknown"] == placed[b"gone"] == placed[b"by key"]


def test_to_retry_writes_what_a_retry_needs_and_leaves_the_main_topic_alone(kafka, outage, replay):
    outage.fail(1)
    assert "does not exist: name it with --retry-topic" in replay(to="retry").lines()[1]

    retry = kafka.create(name=f"{outage.group}-{outage.topic}-retry", partitions=1)
    replay(to="retry")
    headers = dict(kafka.read(retry)[0].headers())
    assert headers["kp-origin-offset"] == b"1000000"
    assert (headers["kp-group"], headers["kp-attempts"]) == (outage.group.encode(), b"0")
    assert not {"kp-replay-for", "kp-error-type", "kp-due"} & headers.keys()
    assert outage.copies() == []


def test_all_groups_and_another_topic_name_no_audience(kafka, outage, replay):
    outage.fail(2)
    elsewhere = kafka.create(partitions=1)
    replay(Selection(ids="0:0"), all_groups=True)
    replay(to=elsewhere)
    copies = outage.copies() + kafka.read(elsewhere)
    assert [copy.value() for copy in copies] == numbered([0, 1])
    assert not any("kp-replay-for" in dict(copy.headers()) for copy in copies)


def test_max_replays_leaves_a_repeat_offender_open(outage, replay, states):
    outage.add(outage.letter(replays=2), outage.letter(replays=3))
    result = replay(max_replays=3)
    assert (result.sent, result.skipped, result.complete) == (1, 1, True)
    assert dict(outage.copies()[0].headers())["kp-replays"] == b"3"
    assert states() == ["replayed", "open"]


def test_a_rate_holds_across_all_partitions_together(kafka, cluster):
    outage = Outage(kafka, partitions=4)
    outage.fail(150)
    with DeadLetterQueue(cluster, outage.dlq) as queue:
        run_replay(queue, plan_replay(queue, Selection(), ReplayOptions(rate=100)))
    times = sorted(copy.timestamp()[1] for copy in outage.copies())
    assert len(times) == 150
    assert times[-1] - times[0] >= 1000


def test_a_batch_of_nothing_does_not_forgive_the_wait_that_a_rate_demands():
    pacer = Pacer(rate=0.1, now=0)
    pacer.committed(1, began=0, now=0)
    pacer.committed(0, began=2, now=2)
    assert pacer.next_start == 10


def test_twins_are_sent_once_even_when_one_arrives_later(outage, replay, states):
    letter, unknown = outage.letter(b"twin"), outage.letter(b"loner", origin_offset=None)
    outage.add(letter, letter, {**letter, "value": b"differs"}, unknown, unknown)
    first = replay()
    outage.add(letter)
    second = replay()

    assert (first.sent, first.skipped, second.sent, second.skipped) == (4, 1, 0, 1)
    assert outage.values() == [b"twin", b"differs", b"loner", b"loner"]
    assert states() == ["replayed"] * 6


@pytest.mark.parametrize("transactional", [True, False])
def test_a_record_too_large_stays_open_with_its_twin_while_the_rest_go(
    outage, replay, states, transactional
):
    outage.kafka.configure(outage.topic, {"max.message.bytes": "20000"})
    huge = outage.letter(random.Random(1).randbytes(30_000))
    outage.fail(300, value=b"x" * 500)
    outage.add(huge, huge, outage.letter(b"z" * 30_000))
    result = replay(transactional=transactional)

    assert (result.sent, result.failed) == (301, 2)
    assert "max.message.bytes" in result.lines()[1]
    assert states()[300:] == ["open", "open", "replayed"]
    assert len(outage.copies("read_uncommitted")) == 301


def test_a_missing_destination_is_not_created_and_nothing_is_marked(kafka, outage, replay, states):
    missing = unique("missing")
    outage.fail(1, origin_topic=missing)
    with pytest.raises(MissingTopic):
        replay(to=missing)
    assert replay().shortfall.exit_code == 5
    assert (kafka.partitions(missing), kafka.partitions(outage.ledger)) == (0, 0)
    assert states() == ["open"]


def test_a_destination_deleted_after_the_plan_marks_nothing(kafka, outage, queue, states):
    outage.fail(1)
    plan = plan_replay(queue, Selection())
    kafka.delete(outage.topic)
    with pytest.raises(MissingTopic):
        run_replay(queue, plan)
    assert (kafka.partitions(outage.topic), states()) == (0, ["open"])


def test_no_origin_steers_a_replay_into_kafkas_topics_or_kpctls(outage, replay, states):
    forbidden = ["__consumer_offsets", "__transaction_state", outage.dlq, outage.ledger]
    outage.add(*(outage.letter(origin_topic=name) for name in forbidden), outage.letter())
    result = replay(force=True)
    assert (result.sent, result.failed) == (1, 4)
    assert states() == ["open"] * 4 + ["replayed"]
    for name in forbidden:
        with pytest.raises(UsageError):
            replay(to=name, force=True)


def test_guards_refuse_short_of_force(kafka, outage, replay):
    compacted = kafka.create(partitions=1, config={"cleanup.policy": "compact"})
    outage.add(outage.letter(key=b"k"), outage.letter(), outage.letter(group=unique("gone")))
    with pytest.raises(Refused, match="compacted"):
        replay(to=compacted)
    with pytest.raises(Refused, match="does not exist"):
        replay()
    with pytest.raises(Refused, match="refuse-over"):
        replay(force=True, refuse_over=2)
    assert kafka.partitions(outage.ledger) == 0

    forced = replay(to=compacted, force=True)
    assert (forced.sent, forced.failed) == (1, 2), "a compacted topic rejects null keys"
    assert replay(force=True).sent == 2


def test_a_dry_run_shows_the_plan_and_creates_nothing(kafka, outage, cli):
    outage.fail(3)
    email = unique("email")
    outage.commit({0: 0}, group=email)
    shown = cli("dlq", "replay", outage.dlq, "--all", "--dry-run").out
    assert f"3 to {outage.topic}, for group {outage.group} (not running)" in shown
    assert f"also read by {email}" in shown
    assert (outage.copies(), kafka.partitions(outage.ledger)) == ([], 0)


def test_json_is_printed_on_failure_too(offline_cli):
    refused = offline_cli("dlq", "replay", "any", "--all", "-o", "json", expect=6).json()
    assert (refused["complete"], refused["sent"], refused["matched"]) == (False, 0, None)
    assert "--yes" in refused["error"]
    offline_cli("dlq", "replay", "any", "--yes", expect=2)


@pytest.mark.parametrize("command", ["replay", "discard", "restore", "purge", "edit"])
def test_a_read_only_profile_refuses_every_change(outage, cli, command):
    outage.fail(1)
    cli.write("kpctl.toml", "read_only = true\n")
    assert "read-only" in cli("dlq", command, outage.dlq, "0:0", "--yes", expect=6).err
    assert outage.kafka.partitions(outage.ledger) == 0


def test_a_recreated_topic_inherits_no_state_and_no_plan(kafka, cluster, outage, queue, replay):
    outage.fail(2)
    replay(Selection(ids="0:0"))
    stale = plan_replay(queue, Selection())
    kafka.delete(outage.dlq)
    kafka.create(name=outage.dlq, partitions=1)
    outage.fail(2)

    with pytest.raises(ClusterError, match="recreated"):
        run_replay(queue, stale)
    with DeadLetterQueue(cluster, outage.dlq) as fresh:
        run_replay(fresh, plan_replay(fresh, Selection()))
    assert outage.values() == numbered([0, 2, 3])


def test_from_origin_sends_the_source_record_while_it_exists(kafka, outage, replay):
    stamp = int(time.time() * 1000)
    kafka.send(outage.topic, [{"value": b"source", "headers": [("h", b"1")], "timestamp": stamp}])
    outage.add(
        outage.letter(b"own", origin_offset=0, origin_timestamp=stamp), outage.letter(b"kept")
    )
    result = replay(from_origin=True)
    assert outage.values() == [b"source", b"source", b"kept"]
    assert outage.copies()[1].headers()[0] == ("h", b"1")
    assert "copied from the dead letter" in result.lines()[-1]


def test_a_pointer_is_replayed_from_its_source_and_never_as_a_tombstone(kafka, outage, replay):
    def pointer(offset):
        facts = {"topic": outage.topic, "partition": "0", "offset": offset, "group": outage.group}
        return {"headers": [(f"__dlq.errors.{name}", value) for name, value in facts.items()]}

    kafka.send(outage.topic, [{"key": b"k", "value": b"source"}])
    outage.add(pointer("0"), pointer("77"))
    result = replay()
    assert (result.sent, result.failed) == (1, 1)
    assert [(copy.key(), copy.value()) for copy in outage.copies()] == [(b"k", b"source")] * 2


def test_a_plan_has_one_line_for_all_that_goes_one_way(kafka, cluster):
    dead, fixed = kafka.create(partitions=1), kafka.create(partitions=1)
    kafka.send(dead, [{"headers": {"kp-origin-topic": origin}} for origin in "aab"])
    with DeadLetterQueue(cluster, dead) as queue:
        lines = plan_replay(queue, Selection(), ReplayOptions(to=fixed)).lines()
    assert [line for line in lines if f" to {fixed}" in line] == [f"  3 to {fixed}"]
