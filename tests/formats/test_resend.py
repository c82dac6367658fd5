import pytest

from kpctl.dlq.dialects import Dialects
from kpctl.dlq.dialects.resend import Resend, resend, resend_source
from tests.formats.samples import CASES, letter, message

ORDER = b'{"id":17,"total":"12.50"}'
APPLICATIONS = {"tenant", "tag", "_watermill_message_uuid", "x-message-type"}
ONLY_THE_SOURCE = {
    "kafka-streams/punctuator-no-source-record",
    "karafka-original/v2.3-key-lost",
    "arroyo/python-tombstone-became-empty",
    "share-group/default-pointer-only-not-a-tombstone",
    "share-group/topic-id-and-optional-headers-absent",
}


def sample(name):
    return letter(**CASES[name]["record"], dialects=Dialects(CASES[name]["dialect"]))


@pytest.mark.parametrize("name", CASES)
def test_exactly_the_dialects_headers_are_removed(name):
    copy = resend(sample(name))
    assert copy.headers == [h for h in CASES[name]["record"]["headers"] if h[0] in APPLICATIONS]
    assert copy.sendable == (name not in ONLY_THE_SOURCE) == (copy.loss is None)


def test_look_alike_headers_stay():
    kept = [(name, b"1") for name in ("kafka_key", "x-request-id", "source_system", "kp-mine")]
    gone = [("springDeserializerExceptionValue", b"\xac\xed"), ("kp-replay-for", b"t:g")]
    assert resend(letter([*kept, *gone, ("kafka_dlt-original-topic", b"t")])).headers == kept


def test_a_guessed_dialect_removes_nothing():
    headers = [("x-error-message", b"mine")]
    assert resend(letter(headers)).headers == headers


def test_a_displaced_key_is_restored():
    assert resend(sample("karafka-original/v2.4-key-is-partition-number")).key == b"order-17"
    unsure = resend(letter([("original_topic", "t"), ("original_key", "")], key=b"3"))
    assert (unsure.key, unsure.sendable) == (None, True)
    assert unsure.loss


@pytest.mark.parametrize("key", [None, b"", b"o-1"])
def test_a_described_key_header_is_restored_whatever_it_holds(key):
    dialects = Dialects(table={"acme": {"key": "was"}})
    assert resend(letter([("was", key)], key=b"stand-in", dialects=dialects)).key == key


@pytest.mark.parametrize(("key", "sendable"), [(b"o-1", True), (None, True), (b"3", False)])
def test_a_home_grown_original_topic_header_does_not_cost_the_key(key, sendable):
    copy = resend(letter([("original_topic", "t")], key=key))
    assert (copy.key, copy.sendable) == (key, sendable)


def test_a_header_that_silverback_damaged_is_sought_at_the_source():
    marks = [("x-source-topic", "t"), ("x-failure-reason", "E in A")]
    copy = resend(letter([("token", b"\xff".decode(errors="replace")), *marks]))
    assert (copy.sendable, "header" in copy.loss) == (True, True)


def test_embedded_failure_headers_leave_the_value_and_others_stay():
    framed = sample("spring-cloud-stream/embedded-headers-in-value")
    assert resend(framed).value == framed.payload == ORDER
    entry = b"\x01a\0\0\0\x011"
    wider = letter(value=b"\xff\x09" + entry + framed.value[2:])
    assert resend(wider).value == b"\xff\x01" + entry + ORDER


def test_a_value_that_smallrye_replaced_with_the_key_is_not_sent():
    headers = [("dead-letter-reason", "r"), ("deserialization-failure-key", "true")]
    assert not resend(letter(headers)).sendable
    assert resend(letter([*headers, ("deserialization-failure-value-data", "{}")])).sendable


def test_a_share_groups_copy_is_second_best_to_its_source():
    copy = resend(letter([("__dlq.errors.topic", "orders")]))
    assert copy.sendable
    assert "headers" in copy.loss


@pytest.mark.parametrize(("value", "sent"), [(b"a|12", b"a|12|0"), (b"a|b", b"a|b"), (None, None)])
def test_kp_v1_gets_a_count_only_where_it_would_cut_the_payload(value, sent):
    assert resend(letter(value=value, dialects=Dialects("kp-v1"))).value == sent


def test_the_source_record_goes_without_the_headers_that_would_send_it_back():
    dead = sample("spring-retry-topic/three-attempts-exhausted")
    source = message([("a", "1"), ("retry_topic-attempts", b"\2")], b"raw", b"k", 1790000000000)
    assert resend_source(dead, source) == Resend(b"k", b"raw", [("a", b"1")])


def test_another_record_at_the_origins_offset_is_not_sent():
    assert not resend_source(sample("spring-dlt/wrapper-with-cause"), message()).sendable
    emptied = sample("arroyo/python-tombstone-became-empty")
    assert not resend_source(emptied, message(key=b"order-17", value=b"other")).sendable
    assert resend_source(emptied, message(key=b"order-17", value=None)).sendable
