import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from kpctl import Selection
from kpctl.cli.dlq.browse import parse_filter
from kpctl.dlq.browsing.rows import Rows
from kpctl.dlq.ledger.offsets import OffsetSet
from kpctl.errors import UsageError
from kpctl.text import printable
from kpctl.tui.widgets.table import fit
from kpctl.tui.widgets.viewer import wrap

places = st.tuples(st.integers(0, 3), st.integers(0, 12))
texts = st.text("ab []\\\n\x1b界é\u0301🙂", max_size=120)


@given(st.sets(places), st.dictionaries(st.integers(0, 3), st.integers(0, 12)), places)
def test_rows_are_by_id_with_arrivals_last(members, ends, sought):
    def order(place):
        return place[1] >= ends.get(place[0], 0), place

    rows = Rows(OffsetSet.of(members), ends)
    assert [rows.at(row) for row in range(len(rows))] == sorted(members, key=order)
    assert rows.row_of(*sought) == sum(order(place) < order(sought) for place in members)


@given(st.lists(texts, max_size=4), st.integers(10, 40))
def test_wrapping_loses_nothing_and_fits_the_width(parts, width):
    wrapped = wrap([[(part, "plain") for part in parts]], width)
    rows = ["".join(text for text, _ in row) for row in wrapped]
    assert "".join(rows) == "".join(map(printable, parts))
    assert all(cell_len(row) <= width for row in rows)


@given(texts, st.integers(2, 40))
def test_a_cell_has_exactly_its_width(text, width):
    assert cell_len(fit(text, width)) == width


@pytest.mark.parametrize(
    ("text", "selection"),
    [
        ("  ", Selection()),
        ("it's -- 10:30", Selection(grep=["it's -- 10:30"])),
        ("10:30:01", Selection(grep=["10:30:01"])),
        ("3:17 --state any", Selection(ids=["3:17"], state="any")),
        ("--key a --key 'b c' --limit=2", Selection(key=["a", "b c"], limit=2)),
    ],
)
def test_a_filter_is_plain_text_unless_it_starts_like_a_selector(text, selection):
    assert parse_filter(text).arguments() == selection.arguments()


@pytest.mark.parametrize(
    "text", ["--key 'a", "--key", "--help", "--limit x", "--where [", "--key ''"]
)
def test_a_malformed_filter_is_a_usage_error(text):
    with pytest.raises(UsageError):
        parse_filter(text)
