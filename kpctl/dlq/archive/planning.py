"""Check a whole export, and set aside what an import of it would add."""

from collections import Counter
from pathlib import Path
from typing import Self

import msgspec
import orjson

from kpctl.codecs.spool import Spool
from kpctl.dlq.archive.lines import Archived
from kpctl.dlq.archive.reading import read_export
from kpctl.dlq.changes import check_changeable
from kpctl.dlq.ledger.entries import Action
from kpctl.dlq.ledger.fingerprints import Fingerprints, fingerprint
from kpctl.dlq.ledger.reading import read_entries
from kpctl.dlq.queue import DeadLetterQueue
from kpctl.dlq.scan import Progress
from kpctl.errors import Refused
from kpctl.headers import Header
from kpctl.kafka.admin import Topic
from kpctl.kafka.partitioner import keep_partition
from kpctl.text import plural
from kpctl.units import now_ms

_FURTHEST_AHEAD = 3_600_000  # the broker's default message.timestamp.after.max.ms
_NOW = 0  # to the client, a timestamp of zero means the time of sending


class Addition(msgspec.Struct, array_like=True):
    fingerprint: bytes
    partition: int
    timestamp: int
    key: bytes | None
    value: bytes | None
    headers: list[Header]
    state: str | None


class ImportPlan:
    """Keeps its records in a private file, so that what is sent is what was checked. Close it."""

    def __init__(self, topic: str, size_limit: int | None) -> None:
        self.topic, self.size_limit = topic, size_limit
        self.matched = 0
        self.states: Counter[str | None] = Counter()
        self.restamped = 0
        self.moved = 0
        self.additions = Spool[Addition](Addition, compressed=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.additions.close()

    @property
    def count(self) -> int:
        return self.states.total()

    def lines(self) -> list[str]:
        details = {
            "already there or imported before, so left out": self.matched - self.count,
            "kept as replayed": self.states["replayed"],
            "kept as discarded": self.states["discarded"],
            "stamped now, or the topic would refuse or soon delete them": self.restamped,
            "placed by key, as the topic lacks their partition": self.moved,
        }
        return [
            f"Import {plural(self.count, 'dead letter')} into {self.topic}",
            *(f"  {count:,} {what}" for what, count in details.items() if count),
        ]


def plan_import(
    queue: DeadLetterQueue, path: Path, *, progress: Progress | None = None
) -> ImportPlan:
    """Reads the whole file and sends nothing. Raises `UsageError` at the first malformed line."""
    topic = queue.topic
    ledger = check_changeable(queue)
    config = queue.admin.config(topic.name) or {}
    if "compact" in config.get("cleanup.policy", ""):
        raise Refused(f"{topic.name} is compacted, and would keep one dead letter of each key")
    now, retention = now_ms(), int(config.get("retention.ms", -1))
    accepted = range(1 if retention < 0 else now - retention, now + _FURTHEST_AHEAD)
    starts = queue.admin.offsets(topic, "start")
    seen = already_imported(queue)
    plan = ImportPlan(topic.name, int(config.get("max.message.bytes", 0)) or None)
    for record in read_export(path, progress):
        plan.matched += 1
        content = _content(record, plan.matched)
        digest = fingerprint(content)
        place = _place_in(topic, record)
        if (place and place[1] >= starts.get(place[0], 0)) or not seen.add(digest):
            continue
        # The export may be older than a replay, and says `open` of what must not be sent again.
        state = "replayed" if place and ledger.was_replayed(*place) else record.state
        partition = keep_partition(record.partition, topic.partitions)
        timestamp = record.timestamp if record.timestamp and record.timestamp in accepted else _NOW
        plan.moved += record.partition not in (None, partition)
        plan.restamped += record.timestamp not in (None, timestamp)
        plan.states[state] += 1
        key, value, headers = record.key, record.value, record.headers
        addition = Addition(digest, partition, timestamp, key, value, headers, state)
        plan.additions.add(addition, len(content))
    plan.additions.flush()
    return plan


def already_imported(queue: DeadLetterQueue) -> Fingerprints:
    seen = Fingerprints()
    for _, entry in read_entries(queue.reader, queue.topic, fingerprints=True):
        if entry.action == Action.IMPORT:
            seen.load(entry.fingerprints)
    return seen


def _place_in(topic: Topic, record: Archived) -> tuple[int, int] | None:
    """Its partition and offset, if it was exported from this very topic."""
    if record.partition is None or record.offset is None or topic.id is None:
        return None
    return (record.partition, record.offset) if record.topic_id == topic.id else None


def _content(record: Archived, ordinal: int) -> bytes:
    """What makes a record the same one in any export. Ledgers keep its digest: never change it."""
    parts = [record.key, record.value, *[value for _, value in record.headers]]
    place = [ordinal] if record.offset is None else [record.partition, record.offset]
    names = [name for name, _ in record.headers]
    sizes = [None if part is None else len(part) for part in parts]
    return orjson.dumps([place, record.timestamp, names, sizes]) + b"".join(filter(None, parts))
