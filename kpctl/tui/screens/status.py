"""How a topic's counts, scan and records are put into words."""

from collections.abc import Mapping

from kpctl.tui.session import Session
from kpctl.tui.widgets.bar import progress_bar
from kpctl.tui.widgets.tones import Line, Tone, Toned
from kpctl.units import format_duration, now_ms

STATE_TONES: Mapping[str | None, Tone] = {
    "open": "warn",
    "replayed": "good",
    "discarded": "muted",
    None: "bad",
}


def counts_line(session: Session, counts: Mapping[str, int]) -> Line:
    """The state in view is picked out. A zero is shown only once the scan has proved it."""
    if session.watch.ledger.problem:
        return [
            (f" {session.loading.index.count:,} dead letters, ", "plain"),
            ("state unknown", "bad"),
        ]
    line: list[Toned] = []
    for state, count in counts.items():
        number = f"{count:,}" if count or session.loading.complete else "…"
        tone = "chosen" if session.state in (state, "any") else STATE_TONES[state]
        line += [(f" {number} {state} ", tone), (" ", "plain")]
    return line


def scan_line(session: Session, complete: bool) -> Line:
    loading = session.loading
    percent = f"{min(int(loading.fraction * 100), 99)}%"
    if not complete and (loading.problem or session.watch.problem):
        return [(f"INCOMPLETE at {percent} ", "bad")]
    if session.watch.problem:
        return [("OUT OF DATE ", "bad")]
    if loading.following and loading.fraction == 1:
        return [("● following ", "good")]
    if not complete:
        return [(f"scanning {percent} ", "warn"), *progress_bar(loading.fraction), (" ", "plain")]
    if unseen := loading.unseen(session.watch):
        return [(f"~{unseen:,} new: f follows ", "warn")]
    return [("✓ complete ", "good")]


def age(timestamp: int | None) -> str:
    if timestamp is None or timestamp < 0:
        return "-"
    seconds = (now_ms() - timestamp) // 1000
    return "future" if seconds < -60 else format_duration(seconds)
