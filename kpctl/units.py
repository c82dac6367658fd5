"""Durations and times, as people type and read them."""

import math
import re
import time
from datetime import timedelta

from kpctl.errors import UsageError

Duration = float | str | timedelta
"""Seconds, a `timedelta`, or text such as `250ms`."""

_UNITS = {"w": 604_800.0, "d": 86_400.0, "h": 3600.0, "m": 60.0, "s": 1.0, "ms": 0.001}
_PART = r"([0-9]{1,15}(?:\.[0-9]{1,9})?)\s?(ms|s|m|h|d|w)"
_LONGEST = 100 * 365 * _UNITS["d"]


def to_seconds(duration: Duration) -> float:
    """Raises `UsageError` unless `duration` is between zero and a hundred years."""
    if isinstance(duration, timedelta):
        seconds = duration.total_seconds()
    elif isinstance(duration, str):
        seconds = _parse(duration.strip())
    elif isinstance(duration, int | float) and not isinstance(duration, bool):
        seconds = duration
    else:
        seconds = math.nan
    if not 0 <= seconds <= _LONGEST:
        raise UsageError(
            f"{duration!r} is not a duration: write 250ms, 30s, 1h30m or 7d, up to 100 years"
        )
    return float(seconds)


def _parse(text: str) -> float:
    if text == "0":
        return 0.0
    if not re.fullmatch(rf"(?:{_PART}\s?)+", text):
        return math.nan
    return sum(float(number) * _UNITS[unit] for number, unit in re.findall(_PART, text))


def format_duration(seconds: float) -> str:
    """The two largest units, such as `3d4h`, or milliseconds below a second."""
    if seconds < 1:
        return f"{max(seconds, 0) * 1000:.0f}ms" if seconds > 0 else "0s"
    if seconds < 10:
        return f"{seconds:.2g}s"
    minutes, secs = divmod(int(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    parts = [(days, "d"), (hours, "h"), (minutes, "m"), (secs, "s")]
    first = next(index for index, (amount, _) in enumerate(parts) if amount)
    return "".join(f"{amount}{unit}" for amount, unit in parts[first : first + 2] if amount)


def now_ms() -> int:
    return time.time_ns() // 1_000_000
