"""Keep the cycle collector from scanning every batch of records several times."""

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager

_YOUNG_OBJECTS = 100_000
_LARGEST_DEFAULT = 2000
_BYTES_BETWEEN_SWEEPS = 32 << 20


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

    def saw(self, size: int) -> None:
        self._bytes += size
        if self._bytes > _BYTES_BETWEEN_SWEEPS and gc.isenabled():
            self._bytes = 0
            gc.collect(1)
