"""Show on stderr that long work is moving."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

_QUIET_START = 0.7
_LOG_INTERVAL = 10.0

Progress = Callable[[int, int], None]


@contextmanager
def progress(label: str, *, shown: bool = True) -> Iterator[Progress]:
    """Gives a function to call with how much is done, and of how much.

    A terminal gets a bar that vanishes at the end, and a log gets a line now and then. Quick work
    shows nothing.
    """
    terminal = sys.stderr.isatty()
    due = time.monotonic() + (_QUIET_START if terminal else _LOG_INTERVAL)
    bar: Progress | None = None

    def report(done: int, total: int) -> None:
        nonlocal bar, due
        if not shown or time.monotonic() < due:
            return
        if terminal:
            bar = bar or stack.enter_context(_bar(label))
            bar(done, total)
        else:
            print(f"{label}: {done:,} of {total:,}", file=sys.stderr)
            due = time.monotonic() + _LOG_INTERVAL

    with ExitStack() as stack:
        yield report


@contextmanager
def _bar(label: str) -> Iterator[Progress]:
    from rich import progress as widgets
    from rich.console import Console

    with widgets.Progress(
        widgets.TextColumn("{task.description}", markup=False),
        widgets.BarColumn(),
        widgets.TextColumn("{task.completed:,.0f} of {task.total:,.0f}"),
        widgets.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        refresh_per_second=4,
    ) as display:
        task = display.add_task(label, total=0)
        yield lambda done, total: display.update(task, completed=done, total=total)
