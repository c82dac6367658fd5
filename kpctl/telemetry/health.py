"""Why a consumer is not healthy or not ready. None means that it is."""

from kpctl.telemetry.snapshot import Snapshot
from kpctl.units import format_duration

_STUCK_AFTER = 60.0
"""The loop turns several times a second, but a rebalance can hold it while calls finish."""


def why_unhealthy(snapshot: Snapshot, now: float, stale_after: float | None) -> str | None:
    if (still := now - snapshot.last_tick) > _STUCK_AFTER:
        return f"the consumer's loop has not turned for {format_duration(still)}"
    if snapshot.problem:
        return snapshot.problem
    # A restart would undo a pause that an operator asked for.
    if stale_after is None or snapshot.paused == "signal":
        return None
    if (quiet := now - snapshot.last_record) > stale_after:
        return f"no record for {format_duration(quiet)}"
    return None


def why_not_ready(snapshot: Snapshot, now: float) -> str | None:
    return why_unhealthy(snapshot, now, None) or (None if snapshot.ready else "not consuming")
