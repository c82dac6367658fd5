import random
import time
from base64 import b64encode
from contextlib import suppress

import orjson
import pytest
from confluent_kafka import TopicPartition
from hypothesis import given
from hypothesis import strategies as st
from pyroaring import BitMap64

from kpctl import Selection, plan_discard
from kpctl.dlq.ledger.entries import Action, Entry, MalformedEntry, decode_entry, encode_entry
from kpctl.dlq.ledger.fingerprints import Fingerprints, fingerprint
from kpctl.dlq.ledger.offsets import OffsetSet
from kpctl.dlq.ledger.reading import read_entries
from kpctl.dlq.ledger.state import LedgerState
from kpctl.dlq.ledger.topic import SETTINGS
from kpctl.dlq.ledger.writer import LedgerWriter
from kpctl.errors import ClusterError, Refused

GOLDEN = (
    b'{"format":1,"action":"replay","run":"5f7fdb7d","who":"ci@runner","at":1798899202619,'
    b'"topic_id":"n0v3","destination":"orders","group":"billing",'
    b'"offsets":{"3":"AQAAAAAAAAAAAAAAOjAAAAEAAAAAAAEAEAAAABEAKAA="},"positions":{"3":88125}}'
)
places = st.sets(st.tuples(st.integers(0, 2), st.integers(0, 9)))
json_values = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**64 - 1) | st.floats() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["0", "-1", "x"]), inner),
    max_leaves=4,
)


def test_format_1_is_read_and_written_byte_for_byte():
    entry = decode_entry(GOLDEN)
    assert list(entry.offsets.places()) == [(3, 17), (3, 40)]
    assert (entry.action, entry.positions) == (Action.REPLAY, {3: 88125})
    assert encode_entry(entry) == GOLDEN


def test_a_twins_fingerprint_never_changes(outage, queue, replay):
    outage.add(outage.letter(b"v", key=b"k", origin_topic="orders", group="billing"))
    replay(to=outage.topic)
    entries = read_entries(queue.reader, queue.topic, fingerprints=True)
    assert b"".join(entry.fingerprints for _, entry in entries).hex() == "f269eecc399dc95f6c87"


def fold_or_refuse(value):
    with suppress(MalformedEntry):
        entry = decode_entry(value)
        state = LedgerState()
        state.apply(entry)
        assert decode_entry(encode_entry(entry)) == entry


@given(st.sampled_from([*orjson.loads(GOLDEN), "reason"]), json_values)
def test_an_entry_with_any_field_replaced_is_folded_or_refused(name, value):
    fold_or_refuse(orjson.dumps({**orjson.loads(GOLDEN), name: value}))


def test_damaged_offset_sets_are_folded_or_refused():
    offsets = BitMap64([*range(10_000), *range(70_000, 90_000, 2), 2**40])
    offsets.run_optimize()
    packed, rng = offsets.serialize(), random.Random(1)
    for _ in range(3000):
        damaged = bytearray(packed[: rng.choice([len(packed), rng.randrange(1, 80)])])
        for _ in range(rng.randrange(1, 4)):
            damaged[rng.randrange(min(len(damaged), 60))] = rng.randrange(256)
        text = b64encode(damaged).decode()
        fold_or_refuse(orjson.dumps({**orjson.loads(GOLDEN), "offsets": {"0": text}}))


@pytest.mark.parametrize("value", [None, b"", b"[]", b"{}", b"\xff", b"[" * 100_000])
def test_what_is_no_entry_is_refused(value):
    with pytest.raises(MalformedEntry):
        decode_entry(value)


@given(
    st.lists(st.tuples(st.sampled_from([Action.REPLAY, Action.DISCARD, Action.RESTORE]), places))
)
def test_the_fold_agrees_with_a_model_of_each_record(changes):
    state, sent, discarded = LedgerState(), set(), set()
    for action, chosen in changes:
        state.apply(Entry(action, offsets=OffsetSet.of(chosen)))
        sent |= chosen if action == Action.REPLAY else set()
        discarded = discarded | chosen if action == Action.DISCARD else discarded - chosen
    assert set(state.discarded.places()) == discarded
    assert set(state.replayed.places()) == sent - discarded


@given(places, st.integers(1, 7), st.integers(0, 10))
def test_offset_sets_split_and_trim_like_plain_sets(chosen, size, floor):
    offsets = OffsetSet.of(chosen)
    pieces = list(offsets.pieces(size))
    assert [place for piece in pieces for place in piece.places()] == sorted(chosen)
    assert all(0 < piece.count <= size for piece in pieces)
    kept = {(partition, offset) for partition, offset in chosen if partition or offset >= floor}
    assert set(offsets.at_or_above({0: floor}).places()) == kept


def test_fingerprints_are_found_whether_added_or_loaded():
    digests = [fingerprint(b"%d" % number) for number in range(30_000)]
    seen = Fingerprints()
    seen.load(b"".join(digests[:10_000]))
    assert [seen.add(digest) for digest in digests] == [False] * 10_000 + [True] * 20_000
    assert all(digest in seen for digest in digests)


def test_a_random_half_of_two_million_and_ten_thousand_entries_load(kafka, outage, queue):
    rng = random.Random(1)
    half = OffsetSet({n: BitMap64(rng.sample(range(500_000), 250_000)) for n in range(4)})
    with LedgerWriter(queue.reader, queue.topic, "discard") as writer:
        writer.commit(Entry(Action.DISCARD, offsets=half))
    entries = [
        Entry(Action.REPLAY, topic_id=queue.topic.id, offsets=piece) for piece in half.pieces(100)
    ]
    kafka.send(outage.ledger, map(encode_entry, entries))

    began = time.process_time()
    state = queue.refresh()
    assert time.process_time() - began < 10
    assert (len(entries), state.replayed, state.discarded) == (10_000, half, {})


@pytest.mark.parametrize(
    ("value", "complaint"),
    [(b"junk", "not one that kpctl wrote"), (b'{"format":2}', "newer kpctl")],
)
def test_an_unreadable_ledger_stops_every_change(kafka, outage, cli, states, value, complaint):
    outage.fail(1)
    kafka.create(name=outage.ledger, partitions=1, config=SETTINGS)
    kafka.send(outage.ledger, [value])
    assert complaint in cli("dlq", "replay", outage.dlq, "--all", "--yes", expect=4).err
    assert (states(), outage.copies()) == ([None], [])


def test_a_ledger_that_lost_its_first_entries_is_not_believed(kafka, outage, replay):
    outage.fail(1)
    replay()
    for future in kafka.admin.delete_records([TopicPartition(outage.ledger, 0, -1)]).values():
        future.result()
    with pytest.raises(ClusterError, match="have been deleted"):
        replay()


def test_a_ledger_that_could_expire_is_refused(kafka, outage, queue):
    kafka.create(name=outage.ledger, partitions=1, config={"retention.ms": "604800000"})
    with pytest.raises(Refused, match=r"set retention\.ms=-1"):
        plan_discard(queue, Selection())


def test_without_a_topic_id_marks_beyond_the_end_are_not_believed(kafka, outage, queue):
    kafka.create(name=outage.ledger, partitions=1, config=SETTINGS)
    kafka.send(outage.ledger, [encode_entry(Entry(Action.REPLAY, offsets=OffsetSet.of([(0, 5)])))])
    assert "beyond the topic's end" in queue.refresh().problem
