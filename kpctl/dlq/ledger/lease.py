"""One writer at a time, by good manners. Safety comes from fencing, never from these clocks."""

import time
from threading import Event
from typing import Literal

from kpctl.dlq.ledger.reading import catch_up
from kpctl.dlq.ledger.state import LedgerState, Run
from kpctl.errors import Refused
from kpctl.kafka.admin import Topic
from kpctl.kafka.reading import Reader
from kpctl.units import now_ms

HEARTBEAT = 2.0
"""Seconds. The holder writes at least this often."""
LEASE = 5.0
"""Seconds of silence after which the holder counts as stalled."""
_LONG_DEAD = 300.0  # more than two machines' clocks differ by
_BRIEF = 1.0  # a holder that is about to finish is worth waiting for


def wait_for_turn(state: LedgerState, reader: Reader, topic: Topic, stop: Event) -> None:
    """Waits for the lease, its holder's silence or `stop`. Raises `Refused` if it is at work."""
    began, position = time.monotonic(), state.position
    while (holder := state.holder) is not None:
        waited = time.monotonic() - began
        if state.position > position:
            if waited > _BRIEF:
                raise Refused(
                    f"{holder.start.who} is running `{holder.start.command}` on {topic.name} "
                    f"(run {holder.start.run}); try again when it has finished"
                )
        elif waited > LEASE or _silence(holder) > _LONG_DEAD:
            return
        if stop.wait(0.1):
            return
        catch_up(state, reader, topic)


def status(state: LedgerState, run: Run) -> Literal["running", "stalled", "stopped"]:
    """A stopped run gave up the lease, and a stalled one just fell silent."""
    if run is not state.holder:
        return "stopped"
    return "stalled" if _silence(run) > LEASE else "running"


def _silence(run: Run) -> float:
    return (now_ms() - run.seen) / 1000
