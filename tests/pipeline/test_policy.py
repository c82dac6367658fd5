import traceback

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kpctl import Fatal, KpctlError, Omit, Policy, Retry, Unretriable
from kpctl import headers as names
from kpctl.pipeline.envelope import read_retry
from kpctl.pipeline.explanation import ERROR_BYTES, explain
from kpctl.pipeline.policy import LONGEST_WAIT


class Rejected(Exception):
    is_unretriable = True


class Stale(Exception):
    def is_omitted(self):
        return True


def wrapped(error, times=1):
    for _ in range(times):
        outer = RuntimeError("while charging")
        outer.__cause__, error = error, outer
    return error


@pytest.mark.parametrize("times", [0, 1, 2])
@pytest.mark.parametrize(
    ("error", "kind"),
    [
        (ValueError(), "retriable"),
        (Unretriable(), "unretriable"),
        (Rejected(), "unretriable"),
        (KeyError(), "unretriable"),
        (ExceptionGroup("tasks", [Rejected()]), "unretriable"),
        (Omit(), "omitted"),
        (Stale(), "omitted"),
        (Fatal(), "fatal"),
    ],
)
def test_a_class_is_recognised_anywhere_along_the_causes(error, kind, times):
    assert Policy(unretriable=[LookupError]).judge(wrapped(error, times), 1).kind == kind


def test_omitted_beats_unretriable_in_either_order():
    for outer, inner in ((Unretriable(), Omit()), (Omit(), Unretriable())):
        outer.__cause__ = inner
        assert Policy().judge(outer, 1).kind == "omitted"


def test_an_error_that_is_its_own_cause_is_retriable():
    error = ValueError()
    error.__cause__ = error
    assert Policy().judge(error, 1).kind == "retriable"
    assert explain(error).type == "ValueError"


def test_retry_names_its_delay_and_counts_as_an_attempt():
    assert Policy(retries=1).judge(Retry(after="90s"), 1).delay == 90
    assert Policy(retries=1).judge(Retry(after="90s"), 2).delay is None
    assert Policy().judge(Retry(after="90d"), 1).delay == LONGEST_WAIT


def test_backoff_is_exponential_or_fixed_or_none():
    def delays(**settings):
        return [Policy(jitter=0, **settings).delay(attempt) for attempt in (1, 2, 3, 4)]

    assert delays() == pytest.approx([1, 2, 4, 8])
    assert delays(max_backoff="3s") == pytest.approx([1, 2, 3, 3])
    assert delays(backoff="1h") == [3600] * 4
    assert delays(backoff="250ms", backoff_factor=1) == [0.25] * 4
    assert delays(backoff=0) == [0] * 4


def test_attempt_2000_waits_about_the_cap_and_is_still_jittered():
    delays = {Policy(retries="forever").judge(ValueError(), 2000).delay for _ in range(50)}
    assert len(delays) > 40
    assert all(480 <= delay <= 600 for delay in delays)


def test_a_backoff_function_that_raises_gives_way_to_the_built_in():
    assert Policy(jitter=0, backoff_fn=lambda attempt: 1 / 0).delay(3) == pytest.approx(4)


@pytest.mark.parametrize(
    "settings",
    [
        {"retries": -1},
        {"retries": "often"},
        {"jitter": 2},
        {"backoff": "5"},
        {"backoff_factor": float("nan")},
        {"max_backoff": "8d"},
        {"unretriable": [print]},
    ],
)
def test_a_policy_that_cannot_work_is_refused(settings):
    with pytest.raises(KpctlError):
        Policy(**settings)


def test_a_trace_reads_as_pythons_own():
    try:
        try:
            raise KeyError("customer")
        except KeyError as error:
            error.add_note("in order o-1")
            raise RuntimeError("cannot charge") from error
    except RuntimeError as error:
        assert explain(error).trace == "".join(traceback.format_exception(error))


@pytest.mark.parametrize("text", ["x" * 200_000, "é\ud800" * 100_000], ids=["ascii", "surrogates"])
def test_a_huge_error_is_cut_to_valid_text_within_the_limit(text):
    said = explain(wrapped(ValueError(text), 3))
    assert len(f"{said.type}{said.message}{said.trace}".encode()) <= ERROR_BYTES
    assert said.trace.endswith("RuntimeError: while charging\n")


def test_an_error_that_cannot_be_printed_is_still_explained():
    class Mute(Exception):
        def __str__(self):
            raise SystemExit

    assert "__str__" in explain(Mute()).message


_NUMBERS = st.integers(-1, 10**20).map(lambda number: b"%d" % number)


@given(st.lists(st.tuples(st.sampled_from(sorted(names.OWN)), st.none() | st.binary() | _NUMBERS)))
def test_any_retry_headers_read_as_something_that_will_run(headers):
    now = 1_800_000_000_000
    state = read_retry(headers, now)
    assert state.attempts >= 0
    assert 0 <= state.due <= now + 8 * 86_400_000
