"""One pass over a dead-letter topic."""

from collections.abc import Callable, Generator, Mapping
from contextlib import closing, suppress
from threading import Event
from typing import TYPE_CHECKING

from pyroaring import BitMap64

from kpctl.dlq.ledger.state import LedgerState
from kpctl.dlq.letter import DeadLetter
from kpctl.dlq.matching import Matcher
from kpctl.dlq.selection import Selection
from kpctl.errors import ClusterError, UsageError
from kpctl.text import plural

if TYPE_CHECKING:
    from kpctl.dlq.queue import DeadLetterQueue

Progress = Callable[[int, int], None]
"""Called with how much is done, and of how much."""


class Scan:
    """Iterate once, for lists of the selected dead letters. Memory does not grow with the topic.

    After everything that could be read, iteration raises `Incomplete` if anything could not, and
    `UsageError` for a selector that fits nothing in the whole topic. Setting `stop` ends it
    quietly, with `complete` false.
    """

    def __init__(
        self,
        queue: "DeadLetterQueue",
        selection: Selection,
        ledger: LedgerState,
        *,
        starts: Mapping[int, int] | None,
        ends: Mapping[int, int] | None,
        ordered: bool,
        progress: Progress | None,
        stop: Event | None,
    ) -> None:
        self._queue, self._selection, self._ledger = queue, selection, ledger
        self._topic, self._progress, self._stop = queue.topic, progress, stop
        self._is_whole = starts is None
        self._state = selection.state or "open"
        if self._state not in ("open", "any"):
            ledger.require()
        self._matcher = Matcher(selection, queue.decoder)
        self.ends = dict(queue.admin.offsets(self._topic, "end") if ends is None else ends)
        """Later arrivals are not part of the scan."""
        self.bounds = {
            number: range(max(start, (starts or {}).get(number, 0)), self.ends.get(number, 0))
            for number, start in queue.admin.offsets(self._topic, "start").items()
        }
        if ends is None:
            self._check_ids_exist()
        self._reading = queue.reader.read(
            self._topic, self._wanted(), ordered=ordered or selection.limit is not None, stop=stop
        )
        self.matched = 0
        self.complete = False

    @property
    def done(self) -> int:
        return self._reading.done

    @property
    def total(self) -> int:
        """How many offsets have to be read. Ids, the state and `since` have ruled out the rest."""
        return self._reading.total

    @property
    def positions(self) -> dict[int, int]:
        """The `starts` for a scan that goes on from the last batch of this one."""
        return self.ends | self._reading.positions

    def __iter__(self) -> Generator[list[DeadLetter], None, None]:
        limit = self._selection.limit
        with closing(iter(self._reading)) as batches:
            for messages in batches:
                letters = self._matcher.select(self._queue.letters(messages, self._ledger))
                if limit is not None:
                    # Past a partition that is held up, nobody knows which records are the first.
                    self._reading.check_nothing_skipped()
                    letters = letters[: limit - self.matched]
                self.matched += len(letters)
                if self._progress:
                    self._progress(self.done, self.total)
                if letters:
                    yield letters
                if self.matched == limit:
                    break
        if self._reading.complete or self.matched == limit:
            self._settle_doubts()
            self.complete = not (self._stop and self._stop.is_set())

    def notes(self) -> list[str]:
        """What a person should know about the answer so far."""
        notes = [self._ledger.problem] if self._ledger.problem else []
        if deleted := self._reading.deleted:
            notes.append(f"retention or a purge deleted {plural(deleted, 'offset')} meanwhile")
        for where in self._matcher.wheres:
            if where.failures and where.worked:
                left_out = plural(where.failures, "record")
                notes.append(f"--where left out {left_out} that it fails on: {where.first_failure}")
        return notes

    def _check_ids_exist(self) -> None:
        for number, first, _ in self._selection.spans:
            if number not in self.ends:
                reason = f"its last partition is {len(self.ends) - 1}"
            elif first >= self.ends[number]:
                reason = f"partition {number} ends before offset {self.ends[number]}"
            else:
                continue
            raise UsageError(f"{self._topic.name} has no dead letter {number}:{first}: {reason}")

    def _wanted(self) -> dict[int, BitMap64]:
        earliest = self._earliest_by_time()
        wanted = {}
        for number, bounds in self.bounds.items():
            start = max(bounds.start, earliest.get(number, 0))
            offsets = self._selection.candidates(number, range(start, bounds.stop))
            replayed = self._ledger.replayed.get(number, BitMap64())
            discarded = self._ledger.discarded.get(number, BitMap64())
            if self._state == "open":
                offsets = offsets - replayed - discarded
            elif self._state != "any":
                offsets &= replayed if self._state == "replayed" else discarded
            wanted[number] = offsets
        return wanted

    def _earliest_by_time(self) -> dict[int, int]:
        """Timestamps need not be in order, so `since` can move a start, but `until` no end."""
        period, admin = self._selection.period, self._queue.admin
        if period is None or period.start <= 0 or not self._is_whole:
            return {}
        with suppress(ClusterError):
            found = admin.offsets(self._topic, period.start)
            # "None found" is also what some brokers say when they cannot look, so it needs proof.
            newest = admin.newest_timestamps(self._topic) if -1 in found.values() else {}
            too_old = [number for number, at in newest.items() if at < period.start]
            return found | {number: self.bounds[number].stop for number in too_old}
        return {}

    def _settle_doubts(self) -> None:
        """A cause whose records are all replayed selects nothing, but it is not a mistake."""
        if not (self._is_whole and self._matcher.doubt()):
            return
        reading = self._queue.reader.read(self._topic, self.bounds, stop=self._stop)
        with closing(iter(reading)) as batches:
            for messages in batches:
                self._matcher.look_for_proof(self._queue.letters(messages, self._ledger))
                if self._progress:
                    self._progress(reading.done, reading.total)
                if not self._matcher.doubt():
                    return
        if reading.complete:
            raise UsageError(self._matcher.doubt())
