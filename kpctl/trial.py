"""Run a handler over dead letters locally, to see what would pass now. Kafka is only read."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from kpctl.dlq.dialects.resend import resend
from kpctl.dlq.letter import DeadLetter
from kpctl.dlq.queue import DeadLetterQueue
from kpctl.dlq.selection import Selection
from kpctl.errors import ClusterError, KpctlError, StoppedPartway
from kpctl.pipeline.explanation import explain
from kpctl.pipeline.options import Options
from kpctl.pipeline.rehearsal import Rehearsal, as_jobs, rehearse
from kpctl.pipeline.route import Route
from kpctl.record import Record

MOST_CAUSES = 10_000
_OTHER = "other"


@dataclass
class CauseTrial:
    """What became of the dead letters of one cause. `example` is the first to fail again."""

    id: str
    type: str | None
    message: str | None
    passed: int = 0
    omitted: int = 0
    failed: int = 0
    skipped: int = 0
    """Dead letters that lack their key or value, so that a call would prove nothing."""
    example: dict[str, str] | None = None


@dataclass
class Trial:
    causes: dict[str, CauseTrial] = field(default_factory=dict)
    shortfall: KpctlError | None = None
    """Why some of the selection was not tried."""

    @property
    def totals(self) -> dict[str, int]:
        names = ("passed", "omitted", "failed", "skipped")
        return {name: sum(getattr(row, name) for row in self.causes.values()) for name in names}

    def rows(self) -> list[CauseTrial]:
        return sorted(self.causes.values(), key=lambda row: -(row.passed + row.failed))

    def as_json(self) -> dict[str, Any]:
        return {"complete": not self.shortfall, **self.totals, "causes": self.rows()}

    def row_of(self, letter: DeadLetter) -> CauseTrial:
        if not (row := self.causes.get(letter.cause)):
            if len(self.causes) >= MOST_CAUSES:
                return self.causes.setdefault(_OTHER, CauseTrial(_OTHER, None, None))
            cause = letter.cause_detail
            row = self.causes[cause.id] = CauseTrial(cause.id, cause.type, cause.message)
        return row


def try_handler(
    queue: DeadLetterQueue,
    selection: Selection,
    route: Route,
    options: Options | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Trial:
    """Calls the handler once for each dead letter, as a replay would deliver it."""
    trial = Trial()
    once = replace(route, policy=replace(route.policy, retries=0))
    with rehearse(once, options or Options()) as rehearsal:
        try:
            for letters in queue.scan(selection, progress=progress):
                _try_batch(letters, rehearsal, trial, queue.topic.name)
        except (ClusterError, StoppedPartway) as error:
            trial.shortfall = error
    return trial


def _try_batch(letters: list[DeadLetter], rehearsal: Rehearsal, trial: Trial, topic: str) -> None:
    records = {}
    for letter in letters:
        if record := _as_record(letter, topic):
            records[letter] = record
        else:
            trial.row_of(letter).skipped += 1
    tried, jobs = list(records), as_jobs(records.values())
    for start in range(0, len(jobs), rehearsal.run_size):
        rehearsal.call(jobs[start : start + rehearsal.run_size])
        handled, failures = rehearsal.take_reports()
        for job in handled:
            trial.row_of(tried[job.position]).passed += 1
        for failure in failures:
            error, verdict = failure.error, failure.verdict
            row = trial.row_of(letter := tried[failure.job.position])
            if verdict.kind == "fatal":
                raise StoppedPartway(
                    f"the handler stopped at {letter.id}: {explain(error).message}"
                )
            if verdict.kind == "omitted":
                row.omitted += 1
                continue
            row.failed += 1
            if not row.example:
                said = explain(error)
                row.example = {"id": letter.id, "type": said.type, "message": said.message}


def _as_record(letter: DeadLetter, topic: str) -> Record | None:
    copy = resend(letter)
    if not copy.sendable:
        return None
    return Record(
        copy.value,
        key=copy.key,
        headers=copy.headers,
        topic=letter.origin_topic or topic,
        partition=letter.partition if letter.origin_partition is None else letter.origin_partition,
        offset=letter.offset if letter.origin_offset is None else letter.origin_offset,
        timestamp=letter.origin_timestamp or letter.timestamp,
        group=letter.group,
    )
