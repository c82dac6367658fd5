"""The client settings that kpctl chooses, and those that it refuses."""

from collections.abc import Mapping
from typing import Any

from kpctl.errors import UsageError
from kpctl.kafka.vocabulary import usual_name

MAX_RECORD_BYTES = 100_000_000
"""The client checks sizes before compression, so the broker's own limit should decide."""

CONSUMER_DEFAULTS: Mapping[str, Any] = {
    "fetch.queue.backoff.ms": 10,  # the default of a second starves a fast reader
    "fetch.wait.max.ms": 50,  # a resumed partition waits for the fetch that is under way
    "isolation.level": "read_committed",
    "enable.auto.commit": False,
    "enable.auto.offset.store": False,
}

PRODUCER_DEFAULTS: Mapping[str, Any] = {
    "acks": "all",
    "enable.idempotence": True,
    "partitioner": "murmur2_random",  # Java's, so that a key lands where other services put it
    "compression.type": "lz4",
    "message.max.bytes": MAX_RECORD_BYTES,
}

ADMIN_DEFAULTS: Mapping[str, Any] = {
    "reconnect.backoff.ms": 20,  # the client waits half of this before its second connection
}

CLASSIC_ONLY = frozenset(
    {
        "session.timeout.ms",
        "heartbeat.interval.ms",
        "partition.assignment.strategy",
        "group.protocol.type",
    }
)
"""The client rejects these under `group.protocol=consumer`, where the broker decides them."""

_LOSES_RECORDS = "records could be lost"
_GUARDED: Mapping[str, tuple[set[str], str]] = {
    "enable.auto.commit": ({"false"}, _LOSES_RECORDS),
    "enable.auto.offset.store": ({"false"}, _LOSES_RECORDS),
    "acks": ({"all", "-1"}, _LOSES_RECORDS),
    "auto.offset.reset": ({"earliest", "smallest", "beginning"}, "use --from latest"),
    "enable.idempotence": ({"true"}, "a resent batch could be written twice"),
    "delivery.report.only.error": ({"false"}, "kpctl waits for every acknowledgement"),
    "allow.auto.create.topics": ({"false"}, "a misspelt topic would be created"),
    "isolation.level": ({"read_committed"}, "aborted records would be read"),
    "enable.partition.eof": (set(), "kpctl sets it for each job"),
    "transactional.id": (set(), "kpctl derives it from the dead-letter topic"),
    "group.id": (set(), "use --group"),
}


def why_unsafe(name: str, value: object) -> str | None:
    """How the setting would break one of kpctl's promises, if it would."""
    allowed, reason = _GUARDED.get(usual_name(name), (None, ""))
    return None if allowed is None or str(value).lower() in allowed else reason


def refuse_unsafe(settings: Mapping[str, Any]) -> None:
    for name, value in settings.items():
        if reason := why_unsafe(name, value):
            raise UsageError(f"the setting {name}={value} is refused: {reason}")
