"""Start the TUI. The cluster is contacted while Textual is still being imported."""

import gc
import os
import signal
import sys
from functools import partial

from kpctl.dlq.selection import Selection
from kpctl.errors import KpctlError
from kpctl.tui.background import Background
from kpctl.tui.session import Session, Setup

_SWITCH_INTERVAL = 0.001
"""The UI thread waits this long for a busy one many times a frame. Python's default is 5 ms."""
_START_UP = 3.0
_CLOSING = 2.0


def launch(setup: Setup, topic: str | None, selection: Selection) -> None:
    """Blocks until the user quits. Raises `KpctlError` when the topic cannot be opened."""
    sys.setswitchinterval(_SWITCH_INTERVAL)
    # Textual waits up to two frames between redraws, and draws nothing while nothing changes.
    os.environ.setdefault("TEXTUAL_FPS", "240")
    threads = Background()
    opening = None
    if topic is not None:
        threads.hold(_START_UP)
        opening = threads.start(partial(Session, setup, topic, selection, threads))
    # What start-up makes lives to the end, so searching it for garbage is time lost, now and later.
    gc.disable()
    from kpctl.tui.app import Browser

    gc.freeze()
    gc.enable()
    app = Browser(setup, threads, opening.result() if opening else selection)
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is signal.SIG_DFL:
            signal.signal(number, _unwind)
    try:
        app.run()
    finally:
        threads.wait(_CLOSING)
    if app.return_code:
        raise KpctlError("the browser stopped on the error above, which is a bug in kpctl")


def _unwind(number: int, _: object) -> None:
    """Dying at once would leave the terminal raw, and an edit's or an export's file on the disk."""
    signal.signal(number, signal.SIG_IGN)  # the shell and the terminal each send a SIGHUP
    sys.exit(128 + number)
