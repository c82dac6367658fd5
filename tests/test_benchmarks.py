"""A benchmark that accepted a wrong result would reward losing records."""

from array import array

import pytest

from benchmarks.bench import WrongResult
from benchmarks.consuming import check_calls
from benchmarks.goals import Job, near_ideal, ratio, under


def checked(folder, ids):
    times = array("d", range(10, 10 + len(ids)))
    (folder / "g.1.calls").write_bytes(bytes(array("q", ids)) + bytes(times))
    return check_calls(folder, "g", count=4, keys=2)


def test_a_run_is_timed_from_its_first_call_to_its_last(tmp_path):
    assert checked(tmp_path, [1, 0, 3, 2]) == (10, 13)


@pytest.mark.parametrize("ids", [[0, 1, 2], [0, 1, 2, 2], [0, 1, 2, 3, 3], [2, 1, 0, 3]])
def test_a_record_that_is_lost_repeated_or_out_of_key_order_fails_the_run(tmp_path, ids):
    with pytest.raises(WrongResult):
        checked(tmp_path, ids)


def test_goals_are_judged_against_the_best_peer():
    medians = {"us": {"/s": 80, "MB": 90}, "slow": {"/s": 20}, "fast": {"/s": 50}}
    goals = [
        ratio("us", "slow", "fast", least=2),
        near_ideal("us", 100, "slow"),
        near_ideal("us", 100, "slow", "fast"),
        under("us", 100, "MB"),
    ]
    assert [goal(medians)[1] for goal in goals] == [False, True, False, True]
    assert "1.60x the rate of fast, goal 2x: **missed**" in Job("", {}, goals).row(medians)
