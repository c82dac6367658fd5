import pytest
from hypothesis import given
from hypothesis import strategies as st

from kpctl.dlq.dialects import Dialects
from kpctl.dlq.dialects.model import READERS
from kpctl.dlq.dialects.resend import resend
from kpctl.dlq.dialects.table import BUILT_IN
from kpctl.errors import UsageError
from tests.formats.samples import CASES, letter


def prefixed(prefix, *pairs):
    return [(prefix + name, value) for name, value in pairs]


def spring_origin(topic, offset, *more):
    where = [("topic", topic), ("partition", bytes(4)), ("offset", offset.to_bytes(8))]
    return prefixed("kafka_dlt-original-", *where, *more)


def spring_error(*pairs):
    return prefixed("kafka_dlt-", *pairs)


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("named", [False, True])
def test_each_sample_reads_as_labelled(name, named):
    case = CASES[name]
    read = letter(**case["record"], dialects=Dialects(case["dialect"] if named else None))
    assert read.dialect == case["dialect"]
    assert {fact: getattr(read, fact) for fact in case["expect"]} == case["expect"]


def test_kpctls_own_headers_are_read():
    read = letter(
        prefixed(
            "kp-",
            *[("origin-topic", "orders"), ("origin-partition", "2"), ("origin-offset", "9")],
            *[("origin-timestamp", "1790"), ("group", "billing"), ("attempts", "4")],
            *[("error-type", "KeyError"), ("error-class", "retriable"), ("replays", "2")],
        )
    )
    assert (read.id, read.dialect, read.group, read.attempts) == ("3:17", "kpctl", "billing", 4)
    assert (read.origin_topic, read.origin_partition, read.origin_offset) == ("orders", 2, 9)
    assert (read.origin_timestamp, read.error_class, read.replays) == (1790, "retriable", 2)


def test_a_second_spring_failure_inherits_no_message_cause_or_group():
    read = letter(
        spring_error(("exception-cause-fqcn", "OldCause"), ("exception-message", "old"))
        + spring_origin("orders", 1, ("consumer-group", "old"))
        + spring_error(("exception-fqcn", "New"), ("exception-stacktrace", "New"))
        + spring_origin("refunds", 2)
    )
    assert (read.origin_topic, read.origin_offset, read.error_type) == ("refunds", 2, "New")
    assert (read.error_message, read.group) == (None, None)


def test_a_spring_key_failure_replaces_an_older_failure_of_the_listener():
    read = letter(
        spring_error(("exception-fqcn", "Old"), ("exception-message", "old"))
        + spring_origin("orders", 1)
        + spring_error(("key-exception-fqcn", "Key"), ("key-exception-message", "bad key"))
        + spring_origin("orders", 2)
    )
    assert (read.error_type, read.error_message) == ("Key", "bad key")


@pytest.mark.parametrize("group", [None, "new"])
def test_the_group_that_a_retry_topic_left_does_not_join_a_later_failure(group):
    older = [("kafka_original-topic", "a"), ("kafka_dlt-original-consumer-group", "old")]
    read = letter(older + spring_origin("b", 2, *[("consumer-group", group)] * bool(group)))
    assert (read.origin_topic, read.origin_offset, read.group) == ("b", 2, group)


def test_cloud_stream_is_read_past_another_writers_exception_headers():
    stray = [("exception-message", "old"), ("exception-stacktrace", "old")]
    own = [("original-topic", "t"), ("exception-fqcn", "E"), ("exception-message", "new")]
    read = letter(prefixed("x-", *stray, *own))
    assert (read.origin_topic, read.error_type, read.error_message) == ("t", "E", "new")


@pytest.mark.parametrize(
    ("partition", "offset", "numbers"),
    [
        ((49).to_bytes(4), (2**63 - 1).to_bytes(8), (49, 2**63 - 1)),
        (b"oops", b"12345678", (None, None)),
        (b"\xff" * 4, None, (None, None)),
    ],
)
def test_text_in_a_binary_header_is_no_number(partition, offset, numbers):
    where = [("topic", "t"), ("partition", partition), ("offset", offset)]
    read = letter(prefixed("kafka_dlt-original-", *where))
    assert (read.origin_partition, read.origin_offset) == numbers


def test_a_connect_failure_without_an_error_inherits_none():
    older = [("topic", "a"), ("offset", "1"), ("exception.class.name", "Old")]
    read = letter(prefixed("__connect.errors.", *older, ("topic", "b"), ("offset", "2")))
    assert (read.origin_topic, read.origin_offset, read.error_type) == ("b", 2, None)


def test_smallrye_puts_the_newest_failure_first():
    newer = [("reason", "new"), ("topic", "b"), ("offset", "2")]
    older = [("exception-class-name", "Old"), ("reason", "old"), ("topic", "a"), ("offset", "1")]
    read = letter(prefixed("dead-letter-", *newer, *older))
    assert (read.origin_topic, read.error_message, read.error_type) == ("b", "new", None)


def test_trendyol_is_read_from_the_first_repeat_and_arroyo_from_the_last():
    repeats = [("error-message", "new"), ("error-message", "old"), ("retry-count", "4")]
    read = letter(prefixed("x-", *repeats, ("retry-count", "1"), ("produce-time", "1")))
    assert (read.error_message, read.attempts) == ("new", 4)
    assert letter([("original_offset", "1"), ("original_offset", "2")]).origin_offset == 2


@pytest.mark.parametrize(
    ("value", "number"), [(b"1234", 1234), (b"\0\0\x001", 49), (b"7", 7), (b"\xff" * 4, None)]
)
def test_cloud_stream_numbers_are_text_or_binary_by_content(value, number):
    marks = [("x-original-topic", "t"), ("x-exception-fqcn", "E")]
    assert letter([*marks, ("x-original-partition", value)]).origin_partition == number


def test_silverbacks_time_is_read():
    assert letter(**CASES["silverback/after-retries"]["record"]).origin_timestamp == 1790000000000


@pytest.mark.parametrize(
    "headers",
    [
        [("source_topic", "piped"), ("source_partition", "1"), ("source_offset", "2")],
        [("x-original-topic", "t")],
        [("x-source-topic", "t")],
        [("x-retry-count", "2")],
        [("kp-replay-of", "dead:0:1")],
    ],
)
def test_half_a_mark_is_no_dialect(headers):
    assert letter(headers).dialect == "none"


def test_the_framework_that_failed_last_wins():
    ours, springs = [("kp-origin-topic", "ours")], spring_origin("springs", 1)
    assert letter(ours + springs).origin_topic == "springs"
    assert letter(springs + ours).origin_topic == "ours"
    assert letter([("dead-letter-reason", "r"), ("original_topic", "t")]).dialect == "smallrye"
    delayed = [("delayed-retry-reason", "r"), ("delayed-retry-count", "1")]
    assert letter([("dead-letter-reason", "r"), *delayed]).dialect == "smallrye"
    assert letter([*delayed, ("dead-letter-reason", "r")]).dialect == "smallrye-delayed-retry"


def test_a_replays_lineage_is_read_in_any_dialect():
    read = letter([("kp-replays", "2"), ("kp-replay-of", "dead:0:1"), *spring_origin("t", 1)])
    assert (read.dialect, read.replays, read.replay_of) == ("spring-dlt", 2, "dead:0:1")


def test_a_malformed_header_costs_only_its_own_field():
    bad = [("topic", b"a b\xff"), ("partition", b"3"), ("offset", (5).to_bytes(8))]
    read = letter(prefixed("kafka_dlt-original-", *bad))
    assert (read.origin_topic, read.origin_partition, read.origin_offset) == (None, None, 5)


@pytest.mark.parametrize(("counts", "attempts"), [(["2", "9"], 3), (["x"], 1), ([], None)])
def test_kp_v2_counts_retries(counts, attempts):
    headers = [("x-retry-count", count) for count in counts]
    assert letter(headers, dialects=Dialects("kp-v2")).attempts == attempts


@pytest.mark.parametrize(
    ("topic", "origin"),
    [
        ("billing-orders-deadletter", "orders"),
        ("my-billing-orders-retry", "orders"),
        ("billing-eu-refunds-deadletter", None),
        ("billing-unknown-error", None),
        ("orders-deadletter", None),
    ],
)
def test_a_topics_name_gives_the_origin_when_it_splits_one_way(topic, origin):
    dialects = Dialects().on_topic(topic, lambda: ["orders", "refunds", "eu-refunds", topic])
    read = letter(dialects=dialects)
    assert (read.origin_topic, read.dialect) == (origin, "go-kafka" if origin else "none")


def test_users_describe_their_own_headers():
    table = {"origin_topic": "src", "origin_offset": "at", "error_message": ["why", "reason"]}
    dialects = Dialects(table={"acme": {**table, "numbers": "binary", "strip": ["tries-*"]}})
    headers = [("src", "orders"), ("at", b"\0\x07"), ("reason", "no"), ("tries-1", ""), ("a", "b")]
    read = letter(headers, dialects=dialects)
    assert (read.dialect, read.origin_topic, read.origin_offset) == ("acme", "orders", 7)
    assert (read.error_message, resend(read).headers) == ("no", [("a", b"b")])


@pytest.mark.parametrize(
    ("name", "table", "said"),
    [
        ("sprint-dlt", {}, "did you mean spring-dlt"),
        (None, {"acme": {"origin_topik": "x"}}, "did you mean origin_topic"),
        (None, {"acme": {"origin_topic": 3}}, "must be a header's name"),
        (None, {"acme": {"group": "g", "numbers": "hex"}}, '"decimal" or "binary"'),
        (None, {"acme": {}}, "names no header"),
        (None, {"acme": "x"}, "must be a table"),
        (None, {"arroyo": {"group": "g"}}, "built-in"),
    ],
)
def test_a_wrong_description_is_explained(name, table, said):
    with pytest.raises(UsageError, match=said):
        Dialects(name, table)


NAMES = sorted({name for d in BUILT_IN.values() for part in d.headers for name in part.names})
EMBEDDED = CASES["spring-cloud-stream/embedded-headers-in-value"]["record"]["value"]
CONTENT = st.none() | st.binary(max_size=9) | st.sampled_from([b"-1", b"9" * 30, b"0001-01-01"])
DAMAGED = st.builds(
    lambda at, junk: EMBEDDED[:at] + junk + EMBEDDED[at + 1 :], st.integers(0, 250), st.binary()
)


@given(
    st.sampled_from(list(CASES.values())),
    st.lists(st.tuples(st.sampled_from(NAMES), CONTENT), max_size=12),
    CONTENT | DAMAGED,
    st.none() | st.sampled_from(list(BUILT_IN)),
)
def test_no_record_breaks_a_reader_or_loses_an_applications_header(case, junk, value, name):
    own = [("mine", None), ("mine", b"\xff")]
    headers = [own[0], *case["record"]["headers"], *junk, own[1]]
    read = letter(headers, value, dialects=Dialects(name))
    for fact in READERS:
        found = read.fact(fact)
        assert not isinstance(found, int) or 0 <= found < 2**63
    assert len(read.cause) == 6
    assert [header for header in resend(read).headers if header[0] == "mine"] == own
