"""Periodic work beside the consumer."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def repeating(action: Callable[[], None], interval: float, name: str) -> Iterator[None]:
    """Calls `action` on a thread every `interval` seconds, and a last time on the way out."""
    done = threading.Event()

    def repeat() -> None:
        while not done.wait(interval):
            action()

    thread = threading.Thread(target=repeat, name=name, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
        action()
