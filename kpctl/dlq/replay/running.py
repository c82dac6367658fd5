"""Carry out a replay's plan."""

import time
from collections.abc import Callable
from contextlib import closing
from copy import deepcopy
from threading import Event

from kpctl.dlq.changes import changed_since
from kpctl.dlq.ledger.entries import Action, Entry
from kpctl.dlq.ledger.fingerprints import Fingerprints
from kpctl.dlq.ledger.offsets import OffsetSet
from kpctl.dlq.ledger.reading import read_entries
from kpctl.dlq.ledger.writer import LedgerWriter
from kpctl.dlq.queue import DeadLetterQueue
from kpctl.dlq.replay.copies import Copier, Copy
from kpctl.dlq.replay.outcome import wait_for_outcome
from kpctl.dlq.replay.pacing import Pacer
from kpctl.dlq.replay.plan import ReplayPlan
from kpctl.dlq.replay.result import ReplayResult
from kpctl.dlq.replay.sending import Sender
from kpctl.dlq.scan import Progress
from kpctl.errors import ClusterError, Denied, KpctlError, MissingTopic, StoppedPartway, UsageError
from kpctl.kafka.sizes import SAFE_BATCH_BYTES, fitting_batch_bytes
from kpctl.units import format_duration


def run_replay(
    queue: DeadLetterQueue,
    plan: ReplayPlan,
    *,
    progress: Progress | None = None,
    stop: Event | None = None,
    announce: Callable[[str], None] = lambda _: None,
) -> ReplayResult:
    """Sends the plan, less what a colleague has settled since it was made.

    Raises `KpctlError` only when nothing was sent. Otherwise see the result's `complete` and
    `problem`. Setting `stop` ends it after the current batch, and planning again resumes it.
    `announce` is told when it starts to wait for the group, and what became of the canary.
    """
    options, stop = plan.options, stop or Event()
    result = ReplayResult(plan.matched, None, deepcopy(plan.failed), deepcopy(plan.skipped))
    if not (plan.count or plan.resumes):
        return result
    batch_sizes = [fitting_batch_bytes(route.size_limit) for route in plan.counts]
    with LedgerWriter(
        queue.reader,
        queue.topic,
        "replay",
        reason=options.reason or (plan.resumes.start.reason if plan.resumes else None),
        transactional=options.transactional,
        run=plan.resumes.start.run if plan.resumes else None,
        batch_bytes=min(batch_sizes, default=SAFE_BATCH_BYTES),
        stop=stop,
    ) as writer:
        result.run, writer.finished = writer.run, False
        try:
            _Replay(queue, plan, writer, result, progress, stop, announce).run()
        except KpctlError as error:
            if isinstance(error, Denied | MissingTopic | UsageError) and not result.sent:
                writer.finished = plan.resumes is None
                raise
            result.problem = str(error)
        if result.problem and result.remaining:
            result.problem += "; the same command continues it"
        else:
            writer.finished = True
    if options.wait is not None and result.sent and not result.problem:
        announce(_waiting(result, options.patience))
        try:
            wait_for_outcome(queue, plan, result, options.wait, progress=progress, stop=stop)
        except ClusterError as error:
            result.problem = f"everything was sent, but its outcome is unknown: {error}"
    return result


def _waiting(result: ReplayResult, patience: float) -> str:
    return f"Sent {result.sent:,}. Waiting up to {format_duration(patience)} for the outcome."


class _Replay:
    def __init__(
        self,
        queue: DeadLetterQueue,
        plan: ReplayPlan,
        writer: LedgerWriter,
        result: ReplayResult,
        progress: Progress | None,
        stop: Event,
        announce: Callable[[str], None],
    ) -> None:
        self._queue, self._plan, self._writer, self._result = queue, plan, writer, result
        self._progress, self._stop, self._announce = progress, stop, announce
        self._canary = plan.options.canary
        """How many of the canary are still to be sent. None once it has passed."""
        self._sender = Sender(writer, plan, self._already_sent(), result)
        self._pacer = Pacer(plan.options.rate, time.monotonic())

    def run(self) -> None:
        queue, result = self._queue, self._result
        mine = self._claim()
        copier = Copier(queue, self._plan, self._writer.run, result)
        batch: list[Copy] = []
        size = 0
        with closing(iter(queue.reader.read(queue.topic, mine))) as reading:
            for messages in reading:
                self._check_stop()
                for copy in copier.copies(queue.dialects.letters(messages)):
                    if copy:
                        batch.append(copy)
                        size += copy.size
                    is_full = self._pacer.is_full(len(batch), size, time.monotonic())
                    if is_full or len(batch) == self._canary:
                        self._send(batch)
                        batch, size = [], 0
        self._send(batch)
        if result.remaining:
            result.failures.add_count("retention deleted it before it was sent", result.remaining)
        if self._canary is not None and result.sent:
            self._judge_canary()

    def _claim(self) -> OffsetSet:
        """What this run may send. Every other writer is fenced by now, so it stays true."""
        plan, writer = self._plan, self._writer
        changed = changed_since(self._queue, plan.position)
        mine = plan.letters.without(changed).at_or_above(writer.state.cuts)
        if plan.resumes and writer.run not in writer.state.unfinished:
            mine = OffsetSet()  # a colleague has finished or cancelled it
        self._result.skips.add_all("a colleague settled it meanwhile", plan.letters.without(mine))
        if not plan.resumes:
            # Without those that cannot be sent, whoever resumes the run would call it complete.
            planned = plan.unrouted.without(changed)
            planned.add(mine)
            writer.commit(Entry(Action.PLAN, key=plan.key, offsets=planned))
        return mine

    def _already_sent(self) -> Fingerprints:
        seen = Fingerprints()
        for _, entry in read_entries(self._queue.reader, self._queue.topic, fingerprints=True):
            counts = entry.run == self._writer.run or not self._plan.options.again
            if entry.action == Action.REPLAY and counts:
                seen.load(entry.fingerprints)
        return seen

    def _send(self, batch: list[Copy]) -> None:
        result = self._result
        if batch:
            self._stop.wait(self._pacer.next_start - time.monotonic())
            self._check_stop()
            self._writer.check_same_topic()
        began, sent_before = time.monotonic(), result.sent
        self._sender.send(batch)
        self._pacer.committed(result.sent - sent_before, began, time.monotonic())
        if self._progress:
            self._progress(result.matched - result.remaining, result.matched)
        if self._canary is not None:
            self._canary -= result.sent - sent_before
            if self._canary == 0:
                self._judge_canary()
        if result.remaining:
            self._check_stop()

    def _judge_canary(self) -> None:
        self._canary = None
        self._announce(_waiting(self._result, self._plan.options.patience))
        outcome = wait_for_outcome(
            self._queue,
            self._plan,
            self._result,
            self._plan.options.patience,
            until_first_failure=True,
            stop=self._stop,
        )
        if outcome.handled < self._result.sent:
            self._check_stop()
            raise StoppedPartway(f"stopped after the canary: {outcome}")
        self._announce("The canary was handled.")
        if self._result.remaining:
            self._result.outcome = None  # it would be taken for that of the whole run

    def _check_stop(self) -> None:
        if self._stop.is_set():
            raise StoppedPartway("interrupted")
