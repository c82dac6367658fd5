"""Header format 1: UTF-8 text, decimal numbers, epoch milliseconds. See docs/formats.md."""

from msgspec import Struct

Header = tuple[str, bytes | None]

PREFIX = "kp-"

ORIGIN_TOPIC = "kp-origin-topic"
ORIGIN_PARTITION = "kp-origin-partition"
ORIGIN_OFFSET = "kp-origin-offset"
ORIGIN_TIMESTAMP = "kp-origin-timestamp"
GROUP = "kp-group"
ATTEMPTS = "kp-attempts"
DUE = "kp-due"
ERROR_TYPE = "kp-error-type"
ERROR_MESSAGE = "kp-error-message"
ERROR_TRACE = "kp-error-trace"
ERROR_CLASS = "kp-error-class"
REPLAY_OF = "kp-replay-of"
REPLAY_RUN = "kp-replay-run"
REPLAYS = "kp-replays"
REPLAY_FOR = "kp-replay-for"

ORIGIN = frozenset({ORIGIN_TOPIC, ORIGIN_PARTITION, ORIGIN_OFFSET, ORIGIN_TIMESTAMP})
ERROR = frozenset({ERROR_TYPE, ERROR_MESSAGE, ERROR_TRACE, ERROR_CLASS})
LINEAGE = frozenset({REPLAY_OF, REPLAY_RUN, REPLAYS})
"""Written by a replay, and kept if the record fails again."""
OWN = ORIGIN | ERROR | LINEAGE | {GROUP, ATTEMPTS, DUE, REPLAY_FOR}
"""Every name kpctl writes. Any other header is the application's and passes unchanged."""

DEFAULT_RETRY_TOPIC = "{group}-{topic}-retry"
DEFAULT_DEADLETTER_TOPIC = "{group}-{topic}-deadletter"


class Origin(Struct, frozen=True, gc=False):
    """Where a record was read on its main topic."""

    topic: str
    partition: int
    offset: int
    timestamp: int


def read_number(value: bytes | None) -> int | None:
    """A header's non-negative decimal, or None when it is absent or malformed."""
    if value and len(value) <= 19 and value.isdigit() and (number := int(value)) < 2**63:
        return number
    return None


def replay_audience(topic: str, group: str) -> bytes:
    """The value of `kp-replay-for`. A topic's name holds no colon, so the first one splits it."""
    return f"{topic}:{group}".encode()
