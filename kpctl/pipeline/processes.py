"""Supervise several processes that each run the same consumer."""

import pickle
import signal
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from multiprocessing import resource_tracker
from typing import TYPE_CHECKING

from kpctl.errors import ClusterError, StoppedPartway, UsageError
from kpctl.pipeline.member import SIGNALS, Report
from kpctl.pipeline.options import Until
from kpctl.pipeline.runner import CutShort, Runner
from kpctl.pipeline.seat import Seat
from kpctl.telemetry.logs import get_logger
from kpctl.telemetry.merging import merge_topics, side_by_side
from kpctl.telemetry.snapshot import Snapshot, TopicSnapshot
from kpctl.telemetry.timings import Timings

if TYPE_CHECKING:
    from prometheus_client import Metric

MOST_PROCESSES = 256
MOST_CRASHES = 5
_STABLE_AFTER = 120.0
"""Longer than the group takes to give a dead member's partitions to its replacement."""
_FIRST_BACKOFF = 0.5
_STEP = 0.05
_GRACE = 3.0
_ABORT_GRACE = 1.5


class Processes(Runner):
    """`count` members of one group, for a handler that needs more than one core.

    `make` is a module-level function that returns the `Consumer` or `Pool`. It is called once
    here and once in each member, so a script must start this under `if __name__ == "__main__"`.
    A member that crashes is replaced. One that raises `KpctlError` stops them all.
    """

    def __init__(self, make: Callable[[], Runner], count: int) -> None:
        if not 1 <= count <= MOST_PROCESSES:
            raise UsageError(f"--processes must be between 1 and {MOST_PROCESSES}")
        try:
            pickle.dumps(make)
        except (pickle.PicklingError, AttributeError, TypeError) as error:
            raise UsageError(f"Processes needs a module-level function: {error}") from None
        model = make()
        super().__init__(model.options, model.closing_time + 2 * _GRACE)
        self._make, self._blank = make, model.snapshot()
        self._seats = [Seat(number) for number in range(count)]
        self._failure: BaseException | None = None
        # What departed members did, so that no total ever falls.
        self._lock = threading.Lock()
        self._past_topics = dict(self._blank.topics)
        self._past_timings = Timings()
        self._last_record = self._blank.last_record

    def snapshot(self) -> Snapshot:
        with self._lock:
            members = [report.snapshot for report in self._reports()]
            topics = {
                name: merge_topics([past, *(member.topics[name] for member in members)])
                for name, past in self._past_topics.items()
            }
        return replace(
            self._blank,
            topics=topics,
            ready=sum(m.ready for m in members) == len(self._seats) and not self._gate.closed,
            paused=self._paused_by or next((m.paused for m in members if m.paused), None),
            last_tick=min((member.last_tick for member in members), default=time.monotonic()),
            last_record=max([self._last_record, *(member.last_record for member in members)]),
            problem=next((member.problem for member in members if member.problem), None),
        )

    def _work(self, until: Until) -> None:
        if until.once or until.max_records:
            raise UsageError("--max-records and --once count in one process: leave out --processes")
        # Members inherit this thread's mask, and starting the tracker would clear it.
        resource_tracker.ensure_running()
        signal.pthread_sigmask(signal.SIG_BLOCK, SIGNALS)
        with self.options.telemetry.publishing(self.snapshot, self._timings, self._metrics):
            try:
                self._supervise(until)
                self._stop_members()
            finally:
                for seat in self._seats:
                    seat.kill()
        get_logger().info("all members stopped", **asdict(self.summary))
        if self._failure:
            raise self._failure

    def _supervise(self, until: Until) -> None:
        paused = False
        while not self._gate.closed and any(s.process or not s.ending for s in self._seats):
            if paused != self._gate.paused:
                paused = not paused
                self._order("pause" if paused else "resume")
            for seat in self._seats:
                if not (seat.process or seat.ending) and time.monotonic() >= seat.next_start:
                    seat.start(self._make, len(self._seats), until.drained, paused)
                    pid = seat.process and seat.process.pid
                    get_logger().info("member started", member=seat.number, pid=pid)
            self._listen()

    def _stop_members(self) -> None:
        self._order("stop")
        deadline, hurried = time.monotonic() + self._stop_patience - _GRACE, False
        while any(seat.process for seat in self._seats):
            if self._aborted.is_set() and not hurried:
                deadline, hurried = time.monotonic() + _ABORT_GRACE, True
                self._order("abort")
            if time.monotonic() > deadline:
                if not hurried:
                    self._fail(StoppedPartway("a member did not stop in time: records may repeat"))
                return
            self._listen()

    def _listen(self) -> None:
        time.sleep(_STEP)
        for seat in self._seats:
            if how := seat.listen():
                self._retire(seat)
                self._after_exit(seat, how)
        self._counts = {name: topic.counts for name, topic in self.snapshot().topics.items()}

    def _after_exit(self, seat: Seat, how: str) -> None:
        if seat.ending:
            error = seat.ending.error
            # A running member waits out an outage, so its replacement must not give up at once.
            met_outage = seat.crashes and type(error) is ClusterError
            was_terminated_alone = isinstance(error, CutShort) and not self._gate.closed
            if not (met_outage or was_terminated_alone):
                if error:
                    self._fail(error)
                return
            how, seat.ending = str(error), None
        if self._gate.closed:
            if how != f"exit status {128 + signal.SIGTERM}":
                self._fail(StoppedPartway(f"a member died while stopping ({how}): records repeat"))
            return
        now = time.monotonic()
        seat.crashes = 1 if now - seat.started > _STABLE_AFTER else seat.crashes + 1
        if seat.crashes >= MOST_CRASHES:
            self._fail(StoppedPartway(f"a member died {MOST_CRASHES} times in a row, last: {how}"))
            return
        wait = _FIRST_BACKOFF * 2 ** (seat.crashes - 1)
        seat.next_start = now + wait
        get_logger().error("member died", member=seat.number, how=how, restart_in_seconds=wait)

    def _retire(self, seat: Seat) -> None:
        with self._lock:
            report, seat.report = seat.report, None
            if report:
                self._past_timings.add(report.timings)
                self._last_record = max(self._last_record, report.snapshot.last_record)
                for name, past in self._past_topics.items():
                    last = report.snapshot.topics[name]
                    kept = TopicSnapshot(last.counts, record_timestamp=last.record_timestamp)
                    self._past_topics[name] = merge_topics([past, kept])

    def _fail(self, error: BaseException) -> None:
        self._failure = self._failure or error
        self.stop()

    def _order(self, method: str) -> None:
        for seat in self._seats:
            seat.order(method)

    def _reports(self) -> list[Report]:
        return [report for seat in self._seats if (report := seat.report)]

    def _timings(self) -> Timings:
        total = Timings()
        with self._lock:
            for part in (self._past_timings, *(r.timings for r in self._reports())):
                total.add(part)
        return total

    def _metrics(self) -> "Sequence[Metric]":
        return side_by_side({seat.number: seat.metrics for seat in self._seats})
