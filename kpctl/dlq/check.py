"""A gate for CI: are there too many dead letters, or are they too old?"""

from dataclasses import dataclass, field
from typing import Any

from kpctl.dlq.queue import DeadLetterQueue
from kpctl.dlq.scan import Progress
from kpctl.dlq.selection import Selection
from kpctl.dlq.times import iso_time
from kpctl.text import plural
from kpctl.units import format_duration, now_ms


@dataclass
class Verdict:
    """With `error` set, nothing was found out and nothing is counted."""

    topic: str
    matched: int | None = None
    open: int | None = None
    oldest: int | None = None
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    error: str | None = None

    def as_json(self) -> dict[str, Any]:
        return {
            "topic": self.topic,
            "complete": self.error is None,
            "passed": self.error is None and not self.problems,
            "matched": self.matched,
            "open": self.open,
            "oldest": iso_time(self.oldest),
            "problems": self.problems,
            "error": self.error,
        }


def check_queue(
    queue: DeadLetterQueue,
    selection: Selection,
    *,
    max_open: int | None = None,
    max_age: float | None = None,
    progress: Progress | None = None,
) -> Verdict:
    """With neither limit, any selected dead letter is a problem. `max_age` is in seconds."""
    if max_open is None and max_age is None:
        max_open = 0
    scan = queue.scan(selection, ledger=queue.refresh().require(), progress=progress)
    still_open, oldest = 0, None
    for letters in scan:
        still_open += [letter.state for letter in letters].count("open")
        first = min(letter.timestamp for letter in letters)
        oldest = first if oldest is None else min(first, oldest)
    problems = []
    if max_open is not None and scan.matched > max_open:
        problems.append(f"{plural(scan.matched, 'dead letter')}, over the limit of {max_open:,}")
    if max_age is not None and oldest is not None and (age := (now_ms() - oldest) / 1000) > max_age:
        problems.append(
            f"the oldest is {format_duration(age)} old, "
            f"over the limit of {format_duration(max_age)}"
        )
    return Verdict(queue.topic.name, scan.matched, still_open, oldest, problems, scan.notes())
