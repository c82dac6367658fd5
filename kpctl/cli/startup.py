"""What start-up makes lives to the end, so the cycle collector need not search it, now or later."""

import gc


def begin_start_up() -> None:
    gc.disable()


def end_start_up() -> None:
    """Does nothing the second time. Call it before the user's code, whose garbage does matter."""
    if not gc.isenabled():
        gc.freeze()
        gc.enable()
