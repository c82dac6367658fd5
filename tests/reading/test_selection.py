from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyroaring import BitMap64

from kpctl import Selection
from kpctl.dlq.ids import format_ids, parse_ids
from kpctl.dlq.times import iso_time, to_millis
from kpctl.dlq.where import FIELDS, Where
from kpctl.errors import UsageError
from kpctl.units import now_ms

small = st.integers(0, 60)
offset_sets = st.dictionaries(st.integers(0, 3), st.sets(small, min_size=1), min_size=1)


@given(offset_sets)
def test_formatted_ids_select_the_set_they_came_from(sets):
    selection = Selection(ids=format_ids({number: BitMap64(sets[number]) for number in sets}))
    for number in range(4):
        assert set(selection.candidates(number, range(100))) == sets.get(number, set())


@given(st.lists(st.tuples(small, small), min_size=1), st.sets(small), small, small)
def test_ids_an_offset_set_and_the_bounds_must_all_hold(runs, marked, start, end):
    selection = Selection(
        ids=[f"0:{first}-{first + more}" for first, more in runs], offsets={0: BitMap64(marked)}
    )
    named = {first + step for first, more in runs for step in range(more + 1)}
    assert set(selection.candidates(0, range(start, end))) == named & marked & {*range(start, end)}
    assert not selection.candidates(1, range(100))


@given(st.text() | st.text("0123456789:-, "))
def test_any_text_is_ids_or_a_usage_error(text):
    try:
        spans = parse_ids([text])
    except UsageError:
        return
    assert spans
    assert all(0 <= span.first <= span.last for span in spans)


@given(st.text() | st.text("0123456789:-/.+TZ Janhm"))
def test_any_text_is_a_time_or_a_usage_error(text):
    try:
        assert isinstance(to_millis(text), int)
    except UsageError as error:
        assert "write" in str(error)


@given(st.integers(0, 253402300799999))
def test_a_printed_time_reads_back(millis):
    assert to_millis(iso_time(millis)) == millis


@pytest.mark.parametrize(
    "expression",
    [
        '.value.total > 1.5 and (.error.trace | test("need.e"))',
        '.headers[0][] == "a", .key == "k"',
        'tostring | contains("needle")',
        '.key == null and (. | tostring | contains("needle"))',
        '.key = 1 | tostring | contains("needle")',
        '.key |= 1 | tostring | contains("needle")',
        '"\\(.)" | contains("needle")',
        '.["error"] != null and ."group" == null',
        '.. == "needle"',
        "(.key | length) == 0 and length == 15",
    ],
)
def test_where_sees_whatever_its_expression_can_reach(expression):
    fields = {"value": {"total": 2}, "error": {"trace": "needle"}, "headers": [["a", "1"]]}
    assert Where(expression).verdicts([dict.fromkeys(FIELDS) | fields]) == [True]


def test_an_enormous_run_of_ids_costs_nothing():
    assert list(Selection(ids="0:5-9223372036854775807").candidates(0, range(7))) == [5, 6]


@pytest.mark.parametrize(
    "text",
    [
        "2027-01-14T15:00Z",
        "2027-01-14 15:00",
        "2027-01-14T16:00:00+01:00",
        "2027/01/14 15:00",
        "14/01/2027 15:00",
        "1/14/2027 3:00 PM",
        "14 Jan 2027 3pm",
        "January 14, 2027 15:00 UTC",
        "Thu, 14 Jan 2027 10:00:00 -0500",
        "1799938800",
        "1799938800000",
    ],
)
def test_dates_are_read_in_the_usual_spellings(text):
    assert to_millis(text) == datetime(2027, 1, 14, 15, tzinfo=UTC).timestamp() * 1000


def test_a_date_that_starts_with_its_year_goes_on_with_the_month():
    assert iso_time(to_millis("2027/01/02")) == "2027-01-02T00:00:00.000Z"


def test_an_age_is_pinned_once_and_remembered_as_typed():
    before = now_ms()
    selection = Selection(until="15m")
    assert before <= selection.period.stop + 900_000 <= now_ms()
    assert selection.arguments() == ["--until", "15m"]


@pytest.mark.parametrize(
    ("given", "complaint"),
    [
        ({"ids": "17"}, "not an id"),
        ({"ids": ""}, "not an id"),
        ({"ids": "3:9-2"}, "backwards"),
        ({"key": ""}, "--key is empty"),
        ({"error": ["a", " "]}, "--error is empty"),
        ({"header": "=1"}, "needs a name"),
        ({"cause": "a"}, "at least 3"),
        ({"state": "closed"}, "--state"),
        ({"limit": 0}, "--limit"),
        ({"since": ""}, "not a time"),
        ({"since": "5"}, "not a time"),
        ({"since": "10:00"}, "not a time"),
        ({"since": "14/01/27"}, "not a time"),
        ({"since": "01/02/2027"}, "2027-01-02 or 2027-02-01"),
        ({"since": "2027-01-02 10:00 CST"}, "zone"),
        ({"since": "2027-01-02 10:00 GMT+2"}, "zone"),
        ({"since": "1h", "until": "2h"}, "earlier"),
        ({"where": ".value >"}, "not valid jq"),
        ({"where": "true); (1"}, "not valid jq"),
        ({"where": ".total > 1"}, r"\.value\.total"),
        ({"where": "select(.valeu)"}, "did you mean value"),
    ],
)
def test_a_mistaken_selector_is_refused(given, complaint):
    with pytest.raises(UsageError, match=complaint):
        Selection(**given)
