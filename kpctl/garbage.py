"""Keep the cycle collector from scanning every batch of records several times."""

import atexit
import gc
import time
from collections.abc import Iterator
from contextlib import contextmanager

_YOUNG_OBJECTS = 100_000
_LARGEST_DEFAULT = 2000
_BYTES_BETWEEN_SWEEPS = 32 << 20
_SWEEPS_BETWEEN_FULL = 4
_FULL_SHARE = 0.1
"""Of the time, since a full collection takes as long as the application's heap is large."""


def skip_collection_at_exit() -> None:
    """Saves a tenth of a short command's time. Not for one that runs the user's code, whose
    objects may have something to flush."""
    atexit.register(gc.freeze)


@contextmanager
def collecting_rarely() -> Iterator[None]:
    """Leaves alone a threshold that the application has raised or switched off."""
    young = gc.get_threshold()[0]
    if not 0 < young <= _LARGEST_DEFAULT:
        yield
        return
    gc.set_threshold(_YOUNG_OBJECTS)
    try:
        yield
    finally:
        gc.set_threshold(young)


class Sweeper:
    """The collector counts objects, not bytes, and a handler's cycle can keep a large record."""

    def __init__(self) -> None:
        self._bytes = 0
        self._next_full = 0.0

    def saw(self, size: int) -> None:
        self._bytes += size
        if self._bytes < _BYTES_BETWEEN_SWEEPS or not gc.isenabled():
            return
        self._bytes, began = 0, time.monotonic()
        if began < self._next_full or gc.get_count()[2] < _SWEEPS_BETWEEN_FULL:
            gc.collect(1)
            return
        # A cycle that was in use during a sweep has become old, and only this finds it.
        gc.collect()
        self._next_full = began + (time.monotonic() - began) / _FULL_SHARE
