from threading import Event, Timer

import pytest
from confluent_kafka import TopicPartition

from kpctl import Cluster, DeadLetterQueue, Selection
from kpctl.errors import ClusterError
from kpctl.kafka.reading import Incomplete
from kpctl.units import now_ms
from tests.support.availability import own_kafka
from tests.support.letters import letter
from tests.support.plain import PlainKafka, unique

HOUR = 3_600_000


def ids(batches):
    return [found.id for batch in batches for found in batch]


def delete_before(kafka, queue, offset):
    asked = kafka.admin.delete_records([TopicPartition(queue.topic.name, 0, offset)])
    next(iter(asked.values())).result()


@pytest.fixture
def begin(kafka):
    """Leaves a transaction open with one record in it."""
    producer = kafka.producer({"transactional.id": unique("writer")})
    producer.init_transactions(30)

    def begin(queue, partition):
        producer.list_topics(queue.topic.name)
        producer.begin_transaction()
        producer.produce(queue.topic.name, partition=partition, **letter())
        producer.flush()
        return producer

    return begin


@pytest.mark.parametrize("ordered", [False, True])
def test_a_scan_ends_on_markers_and_empty_partitions(fill, begin, ordered):
    queue = fill(partitions=4)
    begin(queue, 0).commit_transaction()
    begin(queue, 1).commit_transaction()
    begin(queue, 1).abort_transaction()
    begin(queue, 2).abort_transaction()
    scan = queue.scan(ordered=ordered)
    assert sorted(ids(scan)) == ["0:0", "1:0"]
    assert scan.complete
    assert scan.done == scan.total


@pytest.mark.parametrize("ordered", [False, True])
def test_an_open_transaction_is_reported_after_everything_else(kafka, fill, begin, ordered):
    queue = fill([letter(partition=0), letter(partition=1)], partitions=2, timeout=2)
    producer = begin(queue, 0)
    kafka.send(queue.topic.name, [letter(partition=0)])
    scan, seen = queue.scan(ordered=ordered), []
    with pytest.raises(Incomplete, match=r"2 offsets .* from 0:1: a transaction is still open"):
        for batch in scan:
            seen += ids([batch])
    assert sorted(seen) == ["0:0", "1:0"]
    assert not scan.complete
    producer.abort_transaction()
    assert ids(queue.scan(starts=scan.positions, ends=scan.ends)) == ["0:2"]


def test_a_limit_does_not_jump_over_a_held_partition(fill, begin):
    queue = fill([letter(partition=1)], partitions=2, timeout=2)
    producer = begin(queue, 0)
    with pytest.raises(Incomplete):
        ids(queue.scan(Selection(limit=1)))
    producer.abort_transaction()


def test_a_scan_waits_for_a_transaction_that_ends_in_time(fill, begin):
    queue = fill()
    producer = begin(queue, 0)
    scan = queue.scan()
    Timer(0.3, producer.commit_transaction).start()
    assert ids(scan) == ["0:0"]


def test_later_arrivals_are_not_part_of_a_scan(kafka, fill):
    queue = fill([letter()])
    scan = queue.scan()
    kafka.send(queue.topic.name, [letter()])
    assert ids(scan) == ["0:0"]


@pytest.mark.parametrize("cut", [7, 10])
def test_a_scan_goes_on_from_a_start_that_moved(kafka, fill, cut):
    queue = fill(map(letter, range(10)))
    scan = queue.scan()
    delete_before(kafka, queue, cut)
    assert ids(scan) == [f"0:{offset}" for offset in range(cut, 10)]
    assert scan.complete
    assert f"deleted {cut} offsets" in scan.notes()[0]


def test_a_recreated_topic_does_not_pass_for_the_old_one(kafka, fill):
    queue = fill([letter()], timeout=3)
    scan = queue.scan()
    kafka.delete(queue.topic.name)
    kafka.send(kafka.create(name=queue.topic.name, partitions=1), [letter()])
    with pytest.raises(Incomplete, match="recreated"):
        ids(scan)


def test_a_limit_takes_the_first_by_partition_and_offset(fill, discard):
    queue = fill([letter(partition=number % 3) for number in range(9)], partitions=3)
    first = ids(queue.scan(Selection(limit=4)))
    assert first == ["0:0", "0:1", "0:2", "1:0"]
    discard(queue, *first)
    assert ids(queue.scan(Selection(limit=4))) == ["1:1", "1:2", "2:0", "2:1"]


def test_ids_and_the_ledger_spare_reading(fill, discard):
    queue = fill([b"x"] * 60_000)
    scan = queue.scan(Selection(ids=["0:1", "0:30000-30001", "0:59999"]))
    assert ids(scan) == ["0:1", "0:30000", "0:30001", "0:59999"]
    discard(queue, "0:1-59998")
    scan = queue.scan()
    assert (scan.total, ids(scan)) == (2, ["0:0", "0:59999"])


def test_since_seeks_without_trusting_timestamps_to_be_in_order(kafka, fill):
    old, new = now_ms() - 5 * HOUR, now_ms()
    records = [letter(partition=0, timestamp=at) for at in (old, new, old, new, old)]
    queue = fill([*records, letter(partition=1, timestamp=old)], partitions=2)
    scan = queue.scan(Selection(since="1h"))
    assert (scan.total, ids(scan)) == (4, ["0:1", "0:3"])
    assert sorted(ids(queue.scan(Selection(until="1h")))) == ["0:0", "0:2", "0:4", "1:0"]
    delete_before(kafka, queue, 2)
    assert ids(queue.scan(Selection(since="1h"))) == ["0:3"]


def test_a_stopped_scan_is_not_complete(fill):
    stop = Event()
    scan = fill([b"x"] * 2000).scan(stop=stop, progress=lambda *_: stop.set())
    assert len(ids(scan)) < 2000
    assert not scan.complete


def test_follow_gives_each_arrival_once(kafka, fill):
    queue = fill([letter(0)])
    arrivals = queue.follow(Selection(error="Timeout", limit=2), queue.scan().ends)
    kafka.send(queue.topic.name, [letter(1), letter(2, kind="KeyError", message="?")])
    assert ids([next(arrivals)]) == ["0:1"]
    kafka.send(queue.topic.name, [letter(3), letter(4)])
    assert ids(arrivals) == ["0:3"]


def test_a_broker_that_stalls_or_dies_never_hides_the_last_record(offline_cli):
    with own_kafka() as broker:
        kafka = PlainKafka(broker.address())
        topic = kafka.create(partitions=1)
        kafka.send(topic, [b"x" * 500] * 80_000 + [b"needle"])

        def search(timeout, fault):
            faults = [fault]

            def midway(done, _):
                if done and faults:
                    faults.pop()()

            with DeadLetterQueue(Cluster(broker.address(), timeout=timeout), topic) as queue:
                return ids(queue.scan(Selection(grep="needle"), progress=midway))

        def stall_briefly():
            broker.freeze_node(1)
            Timer(2, broker.thaw_node, [1]).start()

        assert search(30, stall_briefly) == ["0:80000"]
        with pytest.raises(Incomplete, match="not read"):
            search(2, lambda: broker.freeze_node(1))
        broker.thaw_node(1)
        with pytest.raises(ClusterError, match="not read"):
            search(3, lambda: broker.kill_node(1))


def test_large_records_come_in_small_batches(kafka, fill):
    queue = fill()
    kafka.send(queue.topic.name, [b"x" * 9_000_000] * 4, {"compression.type": "zstd"})
    assert [len(batch) for batch in queue.scan()] == [1] * 4
