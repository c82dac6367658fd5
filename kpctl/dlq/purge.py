"""Delete settled dead letters. Kafka deletes only from the front of a partition."""

from contextlib import closing, suppress
from dataclasses import dataclass
from functools import cache
from threading import Event
from typing import Any

from pyroaring import BitMap64

from kpctl.dlq.changes import ChangeResult, changed_since, check_changeable, selected
from kpctl.dlq.ledger.entries import Action, Entry
from kpctl.dlq.ledger.offsets import OffsetSet
from kpctl.dlq.ledger.reading import read_entries
from kpctl.dlq.ledger.state import LedgerState
from kpctl.dlq.ledger.writer import LedgerWriter
from kpctl.dlq.queue import DeadLetterQueue
from kpctl.dlq.scan import Progress
from kpctl.dlq.selection import Selection
from kpctl.errors import ClusterError, Denied, KpctlError, MissingTopic, Refused
from kpctl.kafka.groups import committed_offsets
from kpctl.text import plural


@dataclass(frozen=True)
class PurgePlan:
    topic: str
    position: int
    """How far the ledger had been read."""
    discards: OffsetSet
    deletions: OffsetSet
    cuts: dict[int, int]
    """Everything below these offsets goes."""
    behind: int
    """Settled records that must stay, because one that is not settled lies before them."""
    awaited: int
    """Replayed records that must stay until their group has committed past the copy."""

    @property
    def count(self) -> int:
        """How many dead letters are discarded, deleted or both."""
        return self.deletions.count + self.discards.without(self.deletions).count

    def lines(self) -> list[str]:
        lines = []
        if self.discards:
            lines.append(f"Discard {plural(self.discards.count, 'open dead letter')}.")
        if self.deletions:
            deleted = plural(self.deletions.count, "record")
            lines.append(f"Delete {deleted} from {self.topic}. This cannot be undone.")
        else:
            lines.append(f"Nothing can be deleted from {self.topic}.")
        return lines + _what_stays(self.behind, self.awaited)

    def as_json(self) -> dict[str, Any]:
        return {
            "behind_open": self.behind,
            "awaiting_group": self.awaited,
            "plan": {"discard": self.discards.count, "delete": self.deletions.count},
        }


@dataclass
class PurgeResult(ChangeResult):
    matched: int = 0
    behind: int = 0
    awaited: int = 0
    discarded: int = 0
    deleted: int = 0

    def lines(self) -> list[str]:
        done = f"Discarded {self.discarded:,} and deleted {plural(self.deleted, 'record')}"
        return [self._naming_run(done), *_what_stays(self.behind, self.awaited)]

    def as_json(self) -> dict[str, Any]:
        return {
            **super().as_json(),
            "matched": self.matched,
            "discarded": self.discarded,
            "deleted": self.deleted,
            "behind_open": self.behind,
            "awaiting_group": self.awaited,
        }


def plan_purge(
    queue: DeadLetterQueue,
    selection: Selection | None,
    *,
    progress: Progress | None = None,
    stop: Event | None = None,
) -> PurgePlan:
    """With no selection, nothing is discarded and only what is settled is deleted."""
    ledger = check_changeable(queue)
    topic = queue.topic
    if "delete" not in (queue.admin.config(topic.name) or {}).get("cleanup.policy", "delete"):
        raise Refused(
            f"{topic.name} is compacted, and Kafka deletes no records from such a topic: "
            "use discard, or set cleanup.policy=delete"
        )
    chosen = selected(queue, selection, ledger, progress, stop) if selection else OffsetSet()
    discards = chosen.without(ledger.replayed, ledger.discarded)
    starts = queue.admin.offsets(topic, "start")
    awaited = _awaited(queue, ledger.replayed.at_or_above(starts))
    settled = _settled(ledger, discards, awaited).at_or_above(starts)
    # Past an open transaction, nobody knows yet which offsets will hold a record.
    ends = queue.admin.offsets(topic, "stable")
    cuts = {
        number: _first_to_keep(queue, number, range(starts[number], ends[number]), offsets)
        for number, offsets in settled.items()
    }
    behind = settled.at_or_above(cuts)
    deletions = settled.without(behind)
    cuts = {number: cuts[number] for number in deletions}
    return PurgePlan(
        topic.name, ledger.position, discards, deletions, cuts, behind.count, awaited.count
    )


def run_purge(
    queue: DeadLetterQueue,
    plan: PurgePlan,
    *,
    reason: str | None = None,
    transactional: bool = True,
    stop: Event | None = None,
) -> PurgeResult:
    """Raises `KpctlError` only when nothing changed. Otherwise see the result's `problem`."""
    result = PurgeResult(plan.count, plan.behind, plan.awaited)
    if not plan.count:
        return result
    _check_may_delete(queue)
    with LedgerWriter(
        queue.reader, queue.topic, "purge", reason=reason, transactional=transactional, stop=stop
    ) as writer:
        result.run = writer.run
        changed = changed_since(queue, plan.position)
        discards = plan.discards.without(changed)
        # What a colleague restored or replayed meanwhile stays, and so does all behind it.
        kept = plan.deletions.within(changed).without(writer.state.discarded)
        cuts = plan.cuts | {number: offsets.min() for number, offsets in kept.items()}
        deletions = plan.deletions.without(plan.deletions.at_or_above(cuts))
        result.behind += plan.deletions.without(deletions, kept).count
        if discards:
            writer.commit(Entry(Action.DISCARD, offsets=discards))
            result.discarded = discards.count
        try:
            if deletions:
                cuts = {number: cuts[number] for number in deletions}
                _delete(queue, writer, cuts, deletions, result)
        except KpctlError as error:
            result.problem = f"{error}; purge --settled continues it"
    return result


def _delete(
    queue: DeadLetterQueue,
    writer: LedgerWriter,
    cuts: dict[int, int],
    deletions: OffsetSet,
    result: PurgeResult,
) -> None:
    # Deleting is not fenced. Once the cuts are committed, nobody can restore what lies below them.
    writer.commit(Entry(Action.CUT, positions=cuts, offsets=deletions))
    writer.check_same_topic()
    try:
        queue.admin.delete_before(queue.topic.name, cuts)
    finally:
        left = deletions.at_or_above(queue.admin.offsets(queue.topic, "start"))
        result.deleted = deletions.count - left.count
    if left:
        raise ClusterError(f"the broker has not deleted {plural(left.count, 'record')}")


def _check_may_delete(queue: DeadLetterQueue) -> None:
    """Asks to delete nothing, so that a refusal comes before any mark that forbids a restore."""
    try:
        queue.admin.delete_before(queue.topic.name, queue.admin.offsets(queue.topic, "start"))
    except ClusterError as error:
        need = "; purge needs Delete on the topic" if isinstance(error, Denied) else ""
        raise type(error)(f"{error}{need}; nothing changed; discard still works") from None


def _settled(ledger: LedgerState, discards: OffsetSet, awaited: OffsetSet) -> OffsetSet:
    settled = ledger.replayed.without(awaited)
    settled.add(ledger.discarded)
    settled.add(discards)
    return settled


def _awaited(queue: DeadLetterQueue, replayed: OffsetSet) -> OffsetSet:
    """Those whose group is not known to have committed past the batch that held the copy."""

    @cache
    def committed(group: str, destination: str) -> dict[int, int]:
        with suppress(Denied, MissingTopic):
            return committed_offsets(queue.admin, group, queue.admin.describe(destination))
        return {}

    awaited = OffsetSet()
    for _, entry in read_entries(queue.reader, queue.topic):
        if entry.group and entry.destination and (letters := entry.offsets.within(replayed)):
            reached = committed(entry.group, entry.destination)
            if any(reached.get(number, 0) < end for number, end in entry.positions.items()):
                awaited.add(letters)
    return awaited


def _first_to_keep(queue: DeadLetterQueue, partition: int, bounds: range, settled: BitMap64) -> int:
    """An unmarked offset may hold only a transaction's marker, so it has to be read."""
    reading = queue.reader.read(queue.topic, {partition: BitMap64(bounds) - settled})
    with closing(iter(reading)) as batches:
        return next((batch[0].offset() for batch in batches if batch), bounds.stop)


def _what_stays(behind: int, awaited: int) -> list[str]:
    lines = []
    if behind:
        lines.append(
            f"{plural(behind, 'settled record')} must stay behind open ones, as Kafka deletes "
            "only from the front of a partition."
        )
    if awaited:
        lines.append(
            f"{plural(awaited, 'replayed record')} must stay until the group has committed past "
            "the copies."
        )
    return lines
