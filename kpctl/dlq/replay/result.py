"""What a replay did."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from kpctl.dlq.ledger.offsets import OffsetSet
from kpctl.dlq.replay.routes import Route
from kpctl.dlq.replay.tally import Tally
from kpctl.errors import KpctlError, StoppedPartway
from kpctl.units import now_ms


class Outcome(NamedTuple):
    """What became of the copies. One is handled only when its group has committed past it."""

    handled: int
    failed_again: int
    pending: int

    def __str__(self) -> str:
        return (
            f"{self.handled:,} handled, {self.failed_again:,} failed again, "
            f"{self.pending:,} still pending"
        )


@dataclass
class ReplayResult:
    """Counts are of this invocation, not of earlier ones of a resumed run."""

    matched: int = 0
    run: str | None = None
    failures: Tally = field(default_factory=Tally)
    skips: Tally = field(default_factory=Tally)
    remarks: Tally = field(default_factory=Tally)
    letters: OffsetSet = field(default_factory=OffsetSet)
    """The dead letters that were sent."""
    copies: dict[Route, OffsetSet] = field(default_factory=dict)
    """Where in its destination each route's copies are."""
    began: int = field(default_factory=now_ms)
    outcome: Outcome | None = None
    problem: str | None = None
    """Why the run stopped early, or why its outcome is unknown."""

    @property
    def sent(self) -> int:
        return self.letters.count

    @property
    def failed(self) -> int:
        return self.failures.total

    @property
    def skipped(self) -> int:
        return self.skips.total

    @property
    def remaining(self) -> int:
        return self.matched - self.sent - self.failed - self.skipped

    @property
    def complete(self) -> bool:
        """Whether everything that matched was sent or deliberately skipped."""
        return not (self.remaining or self.failed or self.problem)

    @property
    def shortfall(self) -> KpctlError | None:
        """Why a script should not take this run for a success."""
        if self.problem:
            return StoppedPartway(self.problem)
        if self.failed:
            return StoppedPartway(f"{self.failed:,} could not be sent, and stay open")
        if self.outcome and self.outcome.handled < self.sent:
            return StoppedPartway(f"not every copy was handled: {self.outcome}")
        return None

    def lines(self) -> list[str]:
        counts = {"failed": self.failed, "skipped": self.skipped, "still to go": self.remaining}
        rest = "".join(f", {count:,} {word}" for word, count in counts.items() if count)
        return [
            f"Sent {self.sent:,} of {self.matched:,}{rest}"
            + (f" (run {self.run})." if self.run else "."),
            *self.failures.lines("failed"),
            *self.skips.lines("skipped"),
            *self.remarks.lines("to note"),
            *([f"Of those sent: {self.outcome}."] if self.outcome else []),
        ]

    def as_json(self) -> dict[str, Any]:
        return {
            "run": self.run,
            "complete": self.complete,
            "matched": self.matched,
            "sent": self.sent,
            "failed": self.failed,
            "skipped": self.skipped,
            **(self.outcome._asdict() if self.outcome else dict.fromkeys(Outcome._fields)),
            "failures": self.failures.as_json(),
            "skips": self.skips.as_json(),
        }
