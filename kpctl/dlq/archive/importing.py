"""Carry out an import. Each batch is committed with the ledger entry that says it is there."""

from dataclasses import dataclass
from functools import partial
from threading import Event
from typing import Any

from kpctl.dlq.archive.planning import Addition, ImportPlan, already_imported
from kpctl.dlq.changes import ChangeResult
from kpctl.dlq.ledger.entries import Action, Entry
from kpctl.dlq.ledger.offsets import OffsetSet
from kpctl.dlq.ledger.writer import LedgerWriter
from kpctl.dlq.queue import DeadLetterQueue
from kpctl.dlq.scan import Progress
from kpctl.errors import KpctlError, StoppedPartway
from kpctl.kafka.client import KafkaError
from kpctl.kafka.failures import TOO_LARGE, cluster_error
from kpctl.kafka.sizes import fitting_batch_bytes
from kpctl.message import Message
from kpctl.text import plural

# A replayed record that came back as open could be replayed a second time.
_MARKS = {"replayed": Action.REPLAY, "discarded": Action.DISCARD}


@dataclass
class ImportResult(ChangeResult):
    matched: int
    skipped: int
    sent: int = 0

    def lines(self) -> list[str]:
        skipped = f"; {self.skipped:,} already there" if self.skipped else ""
        return [f"Imported {plural(self.sent, 'dead letter')}{skipped}"]

    def as_json(self) -> dict[str, Any]:
        return {
            **super().as_json(),
            "matched": self.matched,
            "sent": self.sent,
            "failed": self.matched - self.sent - self.skipped,
            "skipped": self.skipped,
        }


def run_import(
    queue: DeadLetterQueue,
    plan: ImportPlan,
    *,
    reason: str | None = None,
    transactional: bool = True,
    progress: Progress | None = None,
    stop: Event | None = None,
) -> ImportResult:
    """Raises `KpctlError` only when nothing was sent. Otherwise see the result's `problem`."""
    result = ImportResult(plan.matched, plan.matched - plan.count)
    if not plan.count:
        return result
    with LedgerWriter(
        queue.reader,
        queue.topic,
        "import",
        reason=reason,
        transactional=transactional,
        batch_bytes=fitting_batch_bytes(plan.size_limit),
        stop=stop,
    ) as writer:
        result.run = writer.run
        writer.transactions.prepare(plan.topic)
        # With every other writer fenced, this includes whatever was imported since the plan.
        seen = already_imported(queue)
        try:
            for batch in plan.additions.batches():
                if stop and stop.is_set():
                    raise StoppedPartway("interrupted")
                if fresh := [addition for addition in batch if addition.fingerprint not in seen]:
                    _commit(writer, plan.topic, fresh)
                result.sent += len(fresh)
                result.skipped += len(batch) - len(fresh)
                if progress:
                    progress(result.sent + result.skipped, result.matched)
        except KpctlError as error:
            if not result.sent and not isinstance(error, StoppedPartway):
                raise
            result.problem = f"{error}; the same command continues it"
    return result


def _commit(writer: LedgerWriter, topic: str, batch: list[Addition]) -> None:
    landed: dict[str | None, list[tuple[int, int]]] = {}
    errors: list[KafkaError] = []

    def acknowledge(state: str | None, error: KafkaError | None, message: Message) -> None:
        if error:
            errors.append(error)
        else:
            landed.setdefault(state, []).append((message.partition(), message.offset()))

    with writer.transaction() as producer:
        for addition in batch:
            producer.produce(
                topic,
                addition.value,
                addition.key,
                addition.partition,
                partial(acknowledge, addition.state),
                timestamp=addition.timestamp,
                headers=addition.headers,  # type: ignore[arg-type]
            )
        writer.transactions.flush()
        if any(error.code() in TOO_LARGE for error in errors):
            raise StoppedPartway(f"a record is too large for {topic}: raise max.message.bytes")
        if errors:
            raise cluster_error(errors[0], f"write to {topic}")
        everything = OffsetSet.of(place for places in landed.values() for place in places)
        digests = b"".join(addition.fingerprint for addition in batch)
        writer.append(Entry(Action.IMPORT, offsets=everything, fingerprints=digests))
        for state, action in _MARKS.items():
            if state in landed:
                writer.append(Entry(action, offsets=OffsetSet.of(landed[state]), note="imported"))
