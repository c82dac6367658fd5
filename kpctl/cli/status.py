"""The live line under a running consumer's log."""

import sys
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from kpctl.telemetry.snapshot import Snapshot
from kpctl.text import printable

_REFRESHES_A_SECOND = 2
_RATE_SECONDS = 5


class StatusText:
    """Words each snapshot, with the rate since those of the last few seconds."""

    def __init__(self) -> None:
        self._finished: deque[tuple[float, int]] = deque()

    def describe(self, snapshot: Snapshot, now: float) -> str:
        topics = snapshot.topics.values()
        handled = sum(topic.counts.handled for topic in topics)
        dead = sum(topic.counts.deadlettered for topic in topics)
        finished = handled + dead + sum(topic.counts.omitted for topic in topics)
        lags = [topic.lag for topic in topics if topic.lag is not None]
        state = snapshot.problem or (snapshot.paused and f"paused by {snapshot.paused}")
        parts = [
            f"{self._rate(finished, now):,.0f}/s",
            f"handled {handled:,}",
            f"lag {sum(lags):,}" if lags else "lag ?",
            f"retries waiting {sum(topic.retries_waiting for topic in topics):,}",
            f"dead letters {dead:,}",
        ]
        return " | ".join([printable(state), *parts] if state else parts)

    def _rate(self, finished: int, now: float) -> float:
        self._finished.append((now, finished))
        while now - self._finished[0][0] > _RATE_SECONDS:
            self._finished.popleft()
        then, before = self._finished[0]
        return (finished - before) / (now - then) if now > then else 0.0


@contextmanager
def status_line(snapshot: Callable[[], Snapshot]) -> Iterator[None]:
    """Shows nothing unless stderr is a terminal."""
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.live import Live
    from rich.text import Text

    status = StatusText()

    def render() -> Text:
        line = Text(status.describe(snapshot(), time.monotonic()), "bold", end="")
        line.truncate(console.width - 1, overflow="ellipsis")
        return line

    # What a handler prints passes through this console, and may quote a record.
    console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
    with Live(
        get_renderable=render,
        console=console,
        transient=True,
        refresh_per_second=_REFRESHES_A_SECOND,
        redirect_stdout=sys.stdout.isatty(),
    ):
        yield
