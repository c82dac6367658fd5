import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kpctl import Record
from kpctl.codecs.display import Decoder
from kpctl.codecs.editing import InvalidEdit, editable
from kpctl.errors import Refused
from kpctl.outcomes import DecodeError

NUMBERS = b'{"id":9007199254740993,"a":1.10,"b":1e400,"c":0.1234567890123456789,"x":1}'
DEEP = b"[" * 500_000 + b"]" * 500_000


@pytest.mark.parametrize(
    ("data", "kind", "shown"),
    [
        (None, "null", "null"),
        (b"", "text", '""'),
        (b"null", "text", '"null"'),
        (b" null ", "text", '" null "'),
        (b" true\t", "json", " true\t"),
        (b"-1.5E+3", "json", "-1.5E+3"),
        (b'"a"', "json", '"a"'),
        (b"2027-01-02", "text", '"2027-01-02"'),
        (b"{oops", "text", '"{oops"'),
        (b"\xc3\x28", "base64", '{"base64":"wyg="}'),
        (b'{\r\n"a":1}', "json", '{  "a":1}'),
        (NUMBERS, "json", NUMBERS.decode()),
    ],
)
def test_a_value_is_json_text_or_base64(data, kind, shown):
    decoded = Decoder().value(data)
    assert (decoded.kind, decoded.json) == (kind, shown)


def test_indenting_keeps_every_digit():
    assert "".join(Decoder().value(NUMBERS).pretty.split()) == NUMBERS.decode()
    assert Decoder().value(b'{"a":[1.10]}').pretty == '{\n  "a": [\n    1.10\n  ]\n}'


@given(st.binary() | st.text('[]{}",:\\1e-. \n').map(str.encode))
def test_any_value_gives_one_line_of_json(data):
    decoded = Decoder().value(data)
    json.loads(decoded.json)
    assert "\n" not in decoded.json
    assert isinstance(decoded.pretty, str)


def test_handlers_get_integers_of_any_size_exactly():
    assert Record(b"[123456789012345678901234567890]").json() == [123456789012345678901234567890]


@pytest.mark.parametrize(
    "data", [None, b"", b"{", b'"\xff"', b"NaN", b"9" * 9000, DEEP], ids=lambda d: repr(d)[:9]
)
def test_what_is_not_json_is_a_decode_error(data):
    with pytest.raises(DecodeError):
        Record(data).json()


def test_deep_nesting_is_shown_as_text_and_refused_as_an_edit():
    assert Decoder().value(DEEP).kind == "text"
    with pytest.raises(InvalidEdit, match="nested too deeply"):
        editable(Decoder(), b"{}").encode(DEEP)


def test_an_edit_changes_only_what_was_edited():
    draft = editable(Decoder(), NUMBERS)
    changed = draft.content.replace(b'"x":1', b'"x":2')
    assert draft.encode(changed + b"\n") == NUMBERS.replace(b'"x":1', b'"x":2')


@pytest.mark.parametrize("value", [b"{}", b"{}\n", b"text", b"", b"a\r", b"{oops"])
def test_an_editors_final_newline_is_no_edit(value):
    draft = editable(Decoder(), value)
    assert draft.encode(value) is None
    assert draft.encode(value.removesuffix(b"\n") + b"\n") is None


def test_broken_json_must_be_mended_and_text_may_be_anything():
    with pytest.raises(InvalidEdit):
        editable(Decoder(), b"{oops").encode(b"{oops}")
    assert editable(Decoder(), b"text").encode(b"{oops") == b"{oops"


@pytest.mark.parametrize("value", [None, b"\xff", b"\0\0\0\0\1abc"])
def test_what_an_editor_would_damage_is_refused(value):
    with pytest.raises(Refused):
        editable(Decoder(), value)
