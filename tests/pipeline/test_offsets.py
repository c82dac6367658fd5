import random

from hypothesis import given
from hypothesis import strategies as st

from kpctl.pipeline.note import LONGEST_NOTE, is_from_predecessor, read_note, write_note
from kpctl.pipeline.offsets import OffsetTracker


def handed_over(tracker):
    """The tracker of the next owner, who has only the commit to go on."""
    if (position := tracker.position) is None:
        return OffsetTracker()
    note = write_note("topic-id", position, tracker.finished_beyond())
    return OffsetTracker(position, read_note(note, "topic-id", position))


@given(st.sets(st.integers(0, 300), min_size=1), st.randoms(use_true_random=False))
def test_no_commit_passes_an_unfinished_record_and_a_revoke_repeats_none(log, draw):
    log = sorted(log)
    tracker, running, finished = OffsetTracker(), [], set()
    while len(finished) < len(log):
        move = draw.random()
        undelivered = [o for o in log if o >= (tracker.next_offset or 0)]
        if running and (move > 0.4 or not undelivered) and move < 0.9:
            offset = running.pop(draw.randrange(len(running)))
            assert offset not in finished
            finished.add(offset)
            tracker.finish([offset])
        elif running and move >= 0.95:
            tracker, running = handed_over(tracker), []
        elif not undelivered:
            finished.add(offset := running.pop())
            tracker.finish([offset])
        else:
            fetched = undelivered[: draw.randint(1, 20)]
            repeats = tracker.deliver(fetched, [7] * len(fetched))
            assert set(repeats) == finished & set(fetched)
            running += [offset for offset in fetched if offset not in repeats]
        assert all(offset in finished for offset in log if offset < (tracker.position or 0))
        assert tracker.held_bytes == 7 * len(running)
    assert not tracker


def test_the_position_moves_over_a_last_transaction_marker_only_when_all_is_finished():
    tracker = OffsetTracker()
    tracker.deliver([0, 1], [1, 1])
    tracker.reach(3)
    tracker.finish([1])
    assert (tracker.position, tracker.finished_beyond()) == (0, [(1, 3)])
    tracker.finish([0])
    assert (tracker.position, tracker.finished_beyond()) == (3, [])


def test_a_note_of_format_1_stays_readable():
    assert read_note("kp1:abc:40:c$_oTG1f8CF*N}I2D|};", "abc", 40) == [(41, 44), (46, 100)]


def test_a_note_is_ignored_on_another_topic_offset_or_version():
    note = write_note("abc", 40, [(41, 44)])
    assert read_note(note, "abc", 40) == [(41, 44)]
    assert read_note(note, "other", 40) == []
    assert read_note(note, "abc", 4) == []
    assert read_note(note.replace("kp1", "kp2"), "abc", 40) == []


def test_only_a_note_from_the_same_cluster_shows_that_a_topic_was_recreated():
    note = write_note("old@here", 40, [])
    assert note == "kp1:old@here:40:"
    assert is_from_predecessor(note, "new@here", 40)
    for identity, base in [("old@here", 40), ("new@mirror", 40), ("new@here", 4), ("@here", 40)]:
        assert not is_from_predecessor(note, identity, base)


def test_a_note_that_would_not_fit_leaves_out_the_highest_offsets():
    draw, spans, offset = random.Random(1), [], 0
    for _ in range(20_000):
        low = offset + draw.randint(1, 500)
        spans.append((low, offset := low + draw.randint(1, 500)))
    note = write_note("abc", 0, spans)
    kept = read_note(note, "abc", 0)
    assert len(note) <= LONGEST_NOTE
    assert len(kept) > 500
    assert kept == spans[: len(kept)]


@given(st.text())
def test_a_damaged_note_reads_as_nothing_finished(text):
    assert read_note(f"kp1:abc:40:{text}", "abc", 40) == []
