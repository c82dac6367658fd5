import json
import sys
from contextvars import copy_context
from datetime import UTC, date, datetime
from decimal import Decimal
from io import BytesIO

import fastavro
import pytest

from kpctl import Fatal, Record
from kpctl.codecs.display import Decoder
from kpctl.codecs.editing import InvalidEdit, editable
from kpctl.codecs.schemas.errors import RegistryUnavailable
from kpctl.codecs.schemas.registry import Registry, current_registry
from kpctl.errors import Refused
from kpctl.outcomes import DecodeError
from tests.formats.samples import PROTO_FILE, PROTO_TEXT, avro_record

MONEY = {"type": "bytes", "logicalType": "decimal", "precision": 38, "scale": 20}
ORDER = avro_record(
    id="long",
    currency="string",
    total=["null", MONEY],
    at={"type": "long", "logicalType": "timestamp-millis"},
    day={"type": "int", "logicalType": "date"},
    blob="bytes",
    ratio="float",
    paid="boolean",
    state={"type": "enum", "name": "State", "symbols": ["NEW", "PAID"]},
    lines={"type": "array", "items": avro_record("Line", count=["null", "double", "int"])},
    tags={"type": "map", "values": "State"},
)
VALUE = {
    "id": 9007199254740993,
    "currency": "EURO",
    "total": Decimal("123456789012345678.10000000000000000010"),
    "at": datetime(2027, 1, 2, 10, 0, 0, 123000, UTC),
    "day": date(2027, 1, 2),
    "blob": b"\0\xff",
    "ratio": 0.5,
    "paid": False,
    "state": "NEW",
    "lines": [{"count": 1.5}, {"count": None}],
    "tags": {"a": "PAID"},
}
SHAPE = {"type": "object", "properties": {"id": {"type": "integer"}}, "required": ["id"]}
PROTO_ORDER = b"\x02\x02" + b"\x08\x81\x80\x80\x80\x80\x80\x80\x10\x12\x04EURO"


def avro(value, schema=ORDER):
    stream = BytesIO()
    fastavro.schemaless_writer(stream, schema, value)
    return stream.getvalue()


def decode(registry, value, headers=()):
    context = copy_context()
    context.run(current_registry.set, registry)
    return context.run(Record(value, headers=headers).decode)


@pytest.fixture
def schemas(registry):
    return Registry(registry.settings, rest=0)


@pytest.fixture
def decoder(registry):
    return Decoder(registry.settings)


@pytest.fixture
def proto(registry):
    registry.compiled[PROTO_TEXT] = PROTO_FILE
    return registry.add("orders-value", PROTO_TEXT, "PROTOBUF")


def test_avro_is_decoded_with_the_id_in_the_payload_or_a_header(registry, schemas, decoder):
    reference = registry.add("orders-value", ORDER)
    assert decode(schemas, reference + avro(VALUE)) == VALUE
    for named in (reference, registry.guid_of(reference)):
        assert decode(schemas, avro(VALUE), [("__value_schema_id", named)]) == VALUE
        shown = decoder.key(avro(VALUE), [("__key_schema_id", named)])
        assert shown.kind == "avro"
        assert '"total":123456789012345678.10000000000000000010' in shown.json


def test_an_avro_edit_keeps_the_id_and_every_other_field(registry, decoder):
    reference = registry.add("orders-value", ORDER)
    registry.add("orders-value", avro_record(newer="int"))
    draft = editable(decoder, reference + avro(VALUE))
    mended = draft.encode(draft.content.replace(b"EURO", b"EUR"))
    assert mended == reference + avro({**VALUE, "currency": "EUR"})
    assert draft.encode(draft.content.replace(b"\n", b"")) is None


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        (b"9007199254740993", b"1.9", "field id must be long"),
        (b"false", b'"false"', "field paid must be boolean"),
        (b'"currency"', b'"curency"', "no field curency"),
        (b'"NEW"', b'"OLD"', "field state"),
        (b"00010", b"000101", "[Ss]cale|precision"),
        (b"+00:00", b"", "time zone"),
        (b"123000", b"123456", "whole milliseconds"),
        (b"}", b"", "not JSON"),
    ],
)
def test_an_avro_edit_that_does_not_fit_says_why(registry, decoder, old, new, said):
    draft = editable(decoder, registry.add("orders-value", ORDER) + avro(VALUE))
    with pytest.raises(InvalidEdit, match=said):
        draft.encode(draft.content.replace(old, new))


def test_an_edit_that_would_change_a_unions_branch_is_refused(registry, decoder):
    reference = registry.add("s", avro_record(number=["int", "long"]))
    with pytest.raises(Refused, match="other parts"):
        editable(decoder, reference + b"\x02\x02")


def test_a_deep_misfit_among_like_records_is_found_quickly(registry, decoder):
    tree = avro_record("A", x=["null", "A", avro_record("B", x=["null", "A", "B"])])
    with pytest.raises(InvalidEdit, match="field x"):
        editable(decoder, registry.add("s", tree) + b"\0").encode(b'{"x":' * 60 + b"1" + b"}" * 60)


def test_a_schema_with_rules_is_never_written(registry, decoder):
    rules = {"domainRules": [{"name": "pii", "kind": "TRANSFORM", "type": "ENCRYPT"}]}
    with pytest.raises(Refused, match="rules"):
        editable(decoder, registry.add("s", avro_record(a="int"), ruleSet=rules) + b"\x02")


def test_references_are_followed(registry, decoder):
    registry.add("line", avro_record("shop.Line", sku="string"))
    references = [{"name": "shop.Line", "subject": "line", "version": 1}]
    order = registry.add("o", avro_record(a="shop.Line", b="shop.Line"), references=references)
    draft = editable(decoder, order + b"\x02x\x02y")
    assert draft.encode(draft.content.replace(b'"y"', b'"z"')) == order + b"\x02x\x02z"
    registry.add("shape", SHAPE, "JSON")
    references = [{"name": "shape.json", "subject": "shape", "version": 1}]
    outer = registry.add("j", {"$ref": "shape.json"}, "JSON", references=references)
    with pytest.raises(InvalidEdit, match="'id' is a required"):
        editable(decoder, outer + b'{"id":1}').encode(b"{}")


def test_protobuf_is_decoded_by_its_message_path(proto, schemas, decoder):
    assert decode(schemas, proto + PROTO_ORDER).id == 9007199254740993
    assert decoder.value(proto + b"\0\x0a\x01a").json == '{"text":"a"}'
    assert decoder.value(proto + b"\x04\x02\x00\x0a\x01a").json == '{"sku":"a"}'


def test_a_protobuf_edit_keeps_its_framing(registry, proto, decoder):
    in_header = [("__value_schema_id", registry.guid_of(proto) + PROTO_ORDER[:2])]
    for value, headers in ((proto + PROTO_ORDER, []), (PROTO_ORDER[2:], in_header)):
        draft = editable(decoder, value, headers)
        mended = draft.encode(draft.content.replace(b"EURO", b"EUR"))
        assert mended == value.replace(b"\x04EURO", b"\x03EUR")


def test_an_edit_that_would_drop_unknown_protobuf_fields_is_refused(proto, decoder):
    with pytest.raises(Refused, match="other parts"):
        editable(decoder, proto + PROTO_ORDER + b"\x78\x01")


def test_json_that_breaks_its_schema_fails_a_handler_and_can_be_mended(registry, schemas, decoder):
    reference = registry.add("orders-value", SHAPE, "JSON")
    broken = reference + b'{"id":"7","a":1.10}'
    with pytest.raises(DecodeError, match=r"\$\.id"):
        decode(schemas, broken)
    assert json.loads(decoder.value(broken).json)["id"] == "7"
    mended = editable(decoder, broken).encode(b'{"id":7,"a":1.10}\n')
    assert mended == reference + b'{"id":7,"a":1.10}'
    assert decode(schemas, mended)["id"] == 7


def test_malformed_data_is_unretriable(registry, proto, schemas, decoder):
    order = registry.add("a", ORDER) + avro(VALUE)
    chain = registry.add("b", avro_record("Link", next=["null", "Link"]))
    unknown = b"\0\0\0\1\0abc"
    bad = [order[:-3], order + b"x", unknown, proto + b"\x02\x10", proto, chain + b"\2" * 10**6]
    for value in [*bad, b"{}", b""]:
        with pytest.raises(DecodeError):
            decode(schemas, value)
    assert all(decoder.value(value).note for value in bad)
    assert decoder.outage is None
    assert decode(schemas, None) is None


@pytest.mark.parametrize("status", [200, 401, 404, 503])
def test_an_outage_is_retriable_and_passes(registry, schemas, status):
    value = registry.add("a", ORDER) + avro(VALUE)
    registry.status = status
    with pytest.raises(RegistryUnavailable) as raised:
        decode(schemas, value)
    assert not hasattr(raised.value, "is_unretriable")
    registry.status = None
    assert decode(schemas, value) == VALUE


def test_browsing_asks_once_for_a_schema_and_once_in_an_outage(registry, decoder):
    known, other = registry.add("a", '"int"') + b"\2", registry.add("b", '"long"') + b"\2"
    assert {decoder.value(known).json for _ in range(50)} == {"1"}
    registry.status = 503
    assert {decoder.value(other).kind for _ in range(50)} == {"base64"}
    assert registry.requests == 2
    assert "HTTP 503" in decoder.outage
    with pytest.raises(Refused, match="HTTP 503"):
        editable(decoder, other)


@pytest.mark.parametrize(
    "settings",
    [{"url": "http://127.0.0.1:hunter2/x@127.0.0.1"}, {"bearer.auth.token": "hunter2\n"}],
)
def test_a_secret_that_http_cannot_carry_is_refused_without_being_shown(registry, settings):
    with pytest.raises(Fatal, match=r"percent-encode|line break") as raised:
        decode(Registry(registry.settings | settings), b"\0\0\0\0\1")
    assert "hunter2" not in str(raised.value)


def test_a_fault_in_the_set_up_stops_the_consumer(registry, monkeypatch):
    with pytest.raises(Fatal, match="KPCTL_REGISTRY_URL"):
        decode(Registry(None), b"\0\0\0\0\1")
    with pytest.raises(Fatal, match="must begin with http") as raised:
        decode(Registry("user:secret@registry"), b"\0\0\0\0\1")
    assert "secret" not in str(raised.value)
    monkeypatch.setitem(sys.modules, "kpctl.codecs.schemas.client", None)
    with pytest.raises(Fatal, match=r"pip install '\.\[registry\]'"):
        decode(Registry(registry.url), b"\0\0\0\0\1")
