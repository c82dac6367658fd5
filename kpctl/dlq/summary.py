"""What `dlq stats` reports: counts by state, the groups, and how long open records have left."""

from dataclasses import dataclass, replace
from typing import Any

from pyroaring import BitMap64

from kpctl.dlq.ledger.offsets import OffsetSet
from kpctl.dlq.queue import DeadLetterQueue
from kpctl.dlq.scan import Progress, Scan
from kpctl.dlq.selection import STATES, Selection
from kpctl.dlq.stats import Tally
from kpctl.dlq.times import iso_time
from kpctl.kafka.reading import Incomplete
from kpctl.units import format_duration, now_ms


@dataclass
class Summary:
    by: str
    tally: Tally
    """Of the dead letters in the selected state."""
    states: dict[str, int] | None
    """Of those in any state that the other selectors match. None when the ledger is unreadable."""
    expires: int | None
    """The earliest time at which retention can delete one of the open ones."""
    notes: list[str]
    shortfall: Incomplete | None

    def as_json(self) -> dict[str, Any]:
        return {
            "complete": self.shortfall is None,
            **(self.states or dict.fromkeys(STATES)),
            "matched": self.tally.count,
            "ungrouped": self.tally.ungrouped,
            "expires": iso_time(self.expires),
            f"{self.by}s": [group.as_json(bool(self.states)) for group in self.tally.groups()],
        }


def summarise(
    queue: DeadLetterQueue, selection: Selection, by: str, progress: Progress | None = None
) -> Summary:
    """A scan that falls short is reported in `shortfall`, beside what it did count."""
    shown, ledger = selection.state or "open", queue.refresh()
    if shown not in ("open", "any"):
        ledger.require()
    # The ledger can count what is settled without reading it, unless its content matters.
    by_ledger = shown == "open" and not selection.reads_content and selection.limit is None
    narrow = by_ledger or selection.limit is not None
    scanned = selection if narrow else replace(selection, state="any")
    scan = queue.scan(scanned, ledger=ledger, progress=progress)
    tally, states, shortfall = Tally(by), dict.fromkeys(STATES, 0), None
    try:
        for letters in scan:
            found = [letter.state for letter in letters]
            states = {state: count + found.count(state) for state, count in states.items()}
            tally.add([x for x in letters if shown == "any" or x.state in (shown, None)])
    except Incomplete as error:
        shortfall = error
    if by_ledger:
        states["replayed"] = _count_present(ledger.replayed, selection, scan)
        states["discarded"] = _count_present(ledger.discarded, selection, scan)
    oldest = tally.oldest_open
    expires, warnings = (None, []) if oldest is None else _retention(queue, oldest)
    if tally.ungrouped:
        warnings.append(
            f"too many to tell apart: {tally.ungrouped:,} of the rarest are in no row, "
            "and a row's count may be low"
        )
    known = None if ledger.problem else states
    return Summary(by, tally, known, expires, [*scan.notes(), *warnings], shortfall)


def _count_present(marks: OffsetSet, selection: Selection, scan: Scan) -> int:
    return sum(
        selection.candidates(number, bounds).intersection_cardinality(marks.get(number, BitMap64()))
        for number, bounds in scan.bounds.items()
    )


def _retention(queue: DeadLetterQueue, oldest_open: int) -> tuple[int | None, list[str]]:
    config = queue.admin.config(queue.topic.name)
    if config is None:
        return None, ["retention is unknown: the cluster does not show the topic's settings"]
    expires, warnings = None, []
    policy = config.get("cleanup.policy", "delete")
    if "compact" in policy:
        warnings.append("the topic is compacted: a dead letter deletes older ones with its key")
    if "delete" in policy and (kept := int(config.get("retention.ms", -1))) >= 0:
        expires = oldest_open + kept
        left = (expires - now_ms()) / 1000
        when = f"in {format_duration(left)}" if left > 0 else "at any moment"
        warnings.append(
            f"retention can delete the oldest open record {when}: retention.ms=-1 keeps them"
        )
    if "delete" in policy and (size := int(config.get("retention.bytes", -1))) >= 0:
        warnings.append(f"retention deletes records once a partition passes {size:,} bytes")
    return expires, warnings
