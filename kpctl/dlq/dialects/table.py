"""The dead-letter formats that kpctl knows. docs/dialects.md lists them for users."""

from kpctl import headers as kp
from kpctl.dlq.dialects.model import Dialect, Headers
from kpctl.dlq.dialects.values import big_endian, decimal_or, iso_time, name, plus

_I32, _I64 = big_endian(4), big_endian(8)
_BINARY_ORIGIN = {"origin_partition": _I32, "origin_offset": _I64, "origin_timestamp": _I64}
_GROUP_AND_TOPIC = r"(.+)-(?:deadletter|retry|error)"

_SPRING_GROUP = "kafka_dlt-original-consumer-group"
_SPRING_OWNS = (
    "kafka_dlt-*",
    "kafka_original-*",
    "kafka_exception-*",
    "kafka_key-exception-*",
    "retry_topic-*",
    "kafka_deliveryAttempt",
    "springDeserializerException*",
)


def _spring_error(prefix: str) -> Headers:
    return Headers(
        prefix,
        together=True,
        openers=("exception-fqcn", "key-exception-fqcn"),
        error_type=("exception-cause-fqcn", "exception-fqcn", "key-exception-fqcn"),
        error_message=("exception-message", "key-exception-message"),
        error_trace=("exception-stacktrace", "key-exception-stacktrace"),
    )


def _smallrye_error(prefix: str) -> Headers:
    return Headers(
        prefix,
        read="first",
        together=True,
        openers=("exception-class-name",),
        error_type="exception-class-name",
        error_message="reason",
    )


def _karafka(prefix: str) -> Headers:
    return Headers(
        prefix,
        origin_topic="topic",
        origin_partition="partition",
        origin_offset="offset",
        group="consumer_group",
        attempts="attempts",
    )


KPCTL = Dialect(
    "kpctl",
    marks=[{kp.ORIGIN_TOPIC}, {kp.ERROR_TYPE}],
    headers=[
        Headers(
            origin_topic=kp.ORIGIN_TOPIC,
            origin_partition=kp.ORIGIN_PARTITION,
            origin_offset=kp.ORIGIN_OFFSET,
            origin_timestamp=kp.ORIGIN_TIMESTAMP,
            group=kp.GROUP,
            attempts=kp.ATTEMPTS,
            error_type=kp.ERROR_TYPE,
            error_message=kp.ERROR_MESSAGE,
            error_trace=kp.ERROR_TRACE,
            error_class=kp.ERROR_CLASS,
        )
    ],
)
SPRING_DLT = Dialect(
    "spring-dlt",
    # Any of Spring's headers can be turned off.
    marks=[{"kafka_dlt-original-topic"}, {"kafka_dlt-exception-fqcn"}],
    headers=[
        Headers(
            "kafka_dlt-original-",
            together=True,
            openers=("topic",),  # a failure on a retry topic leaves only its group here
            origin_topic="topic",
            origin_partition="partition",
            origin_offset="offset",
            origin_timestamp="timestamp",
            group="consumer-group",
        ),
        _spring_error("kafka_dlt-"),
        Headers(attempts="kafka_deliveryAttempt"),
    ],
    readers={**_BINARY_ORIGIN, "attempts": _I32},
    also_owns=_SPRING_OWNS,
)
SPRING_RETRY_TOPIC = Dialect(
    "spring-retry-topic",
    marks=[{"kafka_original-topic"}, {"kafka_exception-fqcn"}],
    headers=[
        Headers(
            "kafka_original-",
            read="first",  # any later one names a retry topic
            origin_topic="topic",
            origin_partition="partition",
            origin_offset="offset",
            origin_timestamp="timestamp",
        ),
        _spring_error("kafka_"),
        Headers(group=_SPRING_GROUP, attempts="retry_topic-attempts"),
    ],
    # The header numbers the next attempt, and was one byte long in 2.7.0.
    readers={**_BINARY_ORIGIN, "attempts": plus(-1, big_endian(1, 4))},
    also_owns=_SPRING_OWNS,
)
SPRING_CLOUD_STREAM = Dialect(
    "spring-cloud-stream",
    marks=[{"x-original-topic", "x-exception-fqcn"}],
    headers=[
        Headers(
            "x-exception-",
            together=True,
            error_type="fqcn",
            error_message="message",
            error_trace="stacktrace",
        ),
        # Every failure writes these, so they are read whatever splits the block above.
        Headers(
            "x-",
            origin_topic="original-topic",
            origin_partition="original-partition",
            origin_offset="original-offset",
            origin_timestamp="original-timestamp",
            error_type="exception-fqcn",
        ),
    ],
    readers={fact: decimal_or(binary) for fact, binary in _BINARY_ORIGIN.items()},
    also_owns=["x-original-timestamp-type"],
)
KAFKA_CONNECT = Dialect(
    "kafka-connect",
    marks=[{"__connect.errors.topic"}],
    headers=[
        Headers(
            "__connect.errors.",
            together=True,
            origin_topic="topic",
            origin_partition="partition",
            origin_offset="offset",
            error_type="exception.class.name",
            error_message="exception.message",
            error_trace="exception.stacktrace",
        )
    ],
    also_owns=["__connect.errors.*"],
)
KAFKA_STREAMS = Dialect(
    "kafka-streams",
    marks=[{"__streams.errors.exception"}],
    headers=[
        Headers(
            "__streams.errors.",
            together=True,
            error_type="exception",
            error_message="message",
            error_trace="stacktrace",
            origin_topic="topic",
            origin_partition="partition",
            origin_offset="offset",
        )
    ],
)
SMALLRYE = Dialect(
    "smallrye",
    marks=[{"dead-letter-reason"}],
    prepends=True,
    headers=[
        _smallrye_error("dead-letter-"),
        Headers(
            "dead-letter-",
            read="first",
            origin_topic="topic",
            origin_partition="partition",
            origin_offset="offset",
        ),
    ],
    also_owns=["dead-letter-cause", "dead-letter-cause-class-name", "deserialization-failure-*"],
)
SMALLRYE_DELAYED_RETRY = Dialect(
    "smallrye-delayed-retry",
    marks=[{"delayed-retry-count"}],
    prepends=True,
    headers=[
        # Each hop goes in front: the first has the newest error, and the last the main topic.
        _smallrye_error("delayed-retry-"),
        Headers(
            "delayed-retry-",
            origin_topic="topic",
            origin_partition="partition",
            origin_offset="offset",
            origin_timestamp="original-timestamp",
            attempts="count",
        ),
    ],
    readers={"attempts": plus(1, kp.read_number)},
    also_owns=["delayed-retry-*", "deserialization-failure-*"],
)
KARAFKA_SOURCE = Dialect(
    "karafka-source",
    marks=[{"source_topic", "source_attempts"}],  # piped records have the first alone
    headers=[_karafka("source_")],
    also_owns=["source_trace_id"],
)
KARAFKA_ORIGINAL = Dialect(
    "karafka-original",
    marks=[{"original_topic"}, {"original-topic", "original-partition", "original-offset"}],
    headers=[_karafka("original-"), _karafka("original_"), Headers(key="original_key")],
    everyday_names=True,
)
ARROYO = Dialect(
    "arroyo",
    marks=[{"original_offset"}],
    unless="original_topic",
    headers=[Headers("original_", origin_partition="partition", origin_offset="offset")],
    everyday_names=True,
)
WATERMILL = Dialect(
    "watermill",
    marks=[{"reason_poisoned"}],
    headers=[Headers(origin_topic="topic_poisoned", error_message="reason_poisoned")],
    also_owns=[
        "handler_poisoned",
        "subscriber_poisoned",
        "_watermill_delayed_until",
        "_watermill_delayed_for",
    ],
)
TRENDYOL = Dialect(
    "trendyol",
    marks=[{"x-retry-count", "x-produce-time"}],
    headers=[Headers("x-", read="first", attempts="retry-count", error_message="error-message")],
    also_owns=["x-produce-time", "x-retry-attempt-count"],
)
SILVERBACK = Dialect(
    "silverback",
    marks=[{"x-source-topic", "x-failure-reason"}],
    headers=[
        Headers(
            "x-",
            read="first",
            origin_topic="source-topic",
            origin_partition="source-partition",
            origin_offset="source-offset",
            origin_timestamp="source-timestamp",
            group="source-consumer-group-id",
            attempts="failed-attempts",
            error_type="failure-reason",
        )
    ],
    readers={
        "origin_timestamp": iso_time,
        "error_type": lambda reason: name(reason.partition(b" in ")[0]),
    },
    also_owns=["x-kafka-message-timestamp"],
)
SHARE_GROUP = Dialect(
    "share-group",
    marks=[{"__dlq.errors.topic"}],
    headers=[
        Headers(
            "__dlq.errors.",
            origin_topic="topic",
            origin_partition="partition",
            origin_offset="offset",
            group="group",
            attempts="delivery.count",
            error_message="message",
        )
    ],
)
KP_V1 = Dialect("kp-v1", topic_pattern="(.+)")
KP_V2 = Dialect(
    "kp-v2",
    headers=[Headers(read="first", attempts="x-retry-count")],
    readers={"attempts": lambda count: (kp.read_number(count) or 0) + 1},
    topic_pattern=_GROUP_AND_TOPIC,
)
GODUCK = Dialect("goduck", topic_pattern=_GROUP_AND_TOPIC)
GO_KAFKA = Dialect("go-kafka", topic_pattern=_GROUP_AND_TOPIC)
NONE = Dialect("none")

BUILT_IN = {
    dialect.name: dialect
    for dialect in (
        *(KPCTL, SPRING_DLT, SPRING_RETRY_TOPIC, SPRING_CLOUD_STREAM, KAFKA_CONNECT, KAFKA_STREAMS),
        *(SMALLRYE, SMALLRYE_DELAYED_RETRY, KARAFKA_SOURCE, KARAFKA_ORIGINAL, ARROYO, WATERMILL),
        *(TRENDYOL, SILVERBACK, SHARE_GROUP, KP_V1, KP_V2, GODUCK, GO_KAFKA, NONE),
    )
}
