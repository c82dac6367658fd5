"""Dead letters that were not sent, by reason."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from kpctl.dlq.ledger.offsets import OffsetSet
from kpctl.text import printable

_MOST_REASONS = 20
_LONGEST_REASON = 300
_EXAMPLES = 5


@dataclass
class Tally:
    """Bounded, however many dead letters fail and however varied their errors are."""

    counts: Counter[str] = field(default_factory=Counter)
    examples: dict[str, list[str]] = field(default_factory=dict)

    @property
    def total(self) -> int:
        return self.counts.total()

    def add(self, reason: str, letter_id: str) -> None:
        self.add_count(reason, 1, [letter_id])

    def add_all(self, reason: str, letters: OffsetSet) -> None:
        if letters:
            self.add_count(
                reason, letters.count, (f"{p}:{offset}" for p, offset in letters.places())
            )

    def lines(self, verdict: str) -> list[str]:
        lines = []
        for reason, count in self.counts.most_common():
            ids = ", ".join(self.examples[reason])
            shown = f" ({ids}{', ...' if count > _EXAMPLES else ''})" if ids else ""
            lines.append(f"{count:,} {verdict}: {reason}{shown}")
        return lines

    def as_json(self) -> list[dict[str, Any]]:
        return [
            {"reason": reason, "count": count, "examples": self.examples[reason]}
            for reason, count in self.counts.most_common()
        ]

    def add_count(self, reason: str, count: int, ids: Iterable[str] = ()) -> None:
        reason = printable(reason[:_LONGEST_REASON])
        if reason not in self.counts and len(self.counts) >= _MOST_REASONS:
            reason = "other reasons"
        self.counts[reason] += count
        examples = self.examples.setdefault(reason, [])
        examples += islice(ids, _EXAMPLES - len(examples))
