"""Turn the client's errors into kpctl's."""

from confluent_kafka import KafkaError

from kpctl.errors import ClusterError, Denied, MissingTopic

MISSING = frozenset({KafkaError.UNKNOWN_TOPIC_OR_PART, KafkaError._UNKNOWN_TOPIC})
DENIED = frozenset(
    {
        KafkaError.TOPIC_AUTHORIZATION_FAILED,
        KafkaError.GROUP_AUTHORIZATION_FAILED,
        KafkaError.CLUSTER_AUTHORIZATION_FAILED,
        KafkaError.TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
    }
)
TOO_LARGE = frozenset({KafkaError.MSG_SIZE_TOO_LARGE, KafkaError.RECORD_LIST_TOO_LARGE})
FINAL = frozenset(
    {
        *DENIED,
        *MISSING,
        KafkaError.POLICY_VIOLATION,
        KafkaError.OFFSET_OUT_OF_RANGE,
        KafkaError.UNSUPPORTED_VERSION,
        KafkaError._UNSUPPORTED_FEATURE,
    }
)
"""Asking again would get the same answer."""


def cluster_error(error: KafkaError, doing: str) -> ClusterError:
    """`doing` completes "cannot ...", such as "read topic orders"."""
    kind = MissingTopic if error.code() in MISSING else ClusterError
    return (Denied if error.code() in DENIED else kind)(f"cannot {doing}: {error.str()}")
