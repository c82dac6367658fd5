"""Points in time, as people type them and as kpctl prints them. Numbers are epoch milliseconds."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import lru_cache

from kpctl.errors import UsageError
from kpctl.units import format_duration, now_ms, to_seconds

Moment = int | str | datetime | timedelta
"""Epoch milliseconds, a date, or an age such as `1h`. A date that names no zone is in UTC."""

_LONGEST_DATE = 80
_EPOCH = datetime(1970, 1, 1)
_MILLISECOND = timedelta(milliseconds=1)
_LAST = (datetime.max - _EPOCH) // _MILLISECOND
_ISO_ENDINGS = [f".{millis:03}Z" for millis in range(1000)]


def to_millis(moment: Moment) -> int:
    """Raises `UsageError` for text that is no time, or that could be two different ones."""
    if isinstance(moment, str):
        age = "0" if moment.strip() == "now" else moment.strip().removesuffix(" ago")
        with suppress(UsageError):
            return to_millis(timedelta(seconds=to_seconds(age)))
        return date_to_millis(moment)
    if isinstance(moment, timedelta):
        return now_ms() - moment // _MILLISECOND
    if isinstance(moment, datetime):
        aware = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
        return (aware - _EPOCH.replace(tzinfo=UTC)) // _MILLISECOND
    return moment


def date_to_millis(text: str) -> int:
    """A date in any usual spelling, or epoch seconds or milliseconds. Raises `UsageError`."""
    text = text.strip()
    if text.isascii() and text.isdigit() and len(text) in (10, 13):
        return int(text.ljust(13, "0"))
    try:
        return to_millis(datetime.fromisoformat(text))
    except ValueError:
        with suppress(ValueError, OverflowError):
            if len(text) <= _LONGEST_DATE:
                return to_millis(_parse_spelt_date(text))
    raise UsageError(
        f"{text[:_LONGEST_DATE]!r} is not a time: "
        "write a date like 2027-01-02T10:00Z, or an age like 1h"
    )


def iso_time(millis: int | None) -> str | None:
    """Such as `2027-01-02T10:00:00.000Z`. None where a record has no time that is a date."""
    if millis is None or not 0 <= millis <= _LAST:
        return None
    return _iso_second(millis // 1000) + _ISO_ENDINGS[millis % 1000]


@lru_cache(256)
def _iso_second(second: int) -> str:
    return (_EPOCH + timedelta(seconds=second)).isoformat()


def short_time(millis: int | None) -> str:
    """Such as `2027-01-02 10:00:00`, in UTC."""
    return (iso_time(millis) or "-")[:19].replace("T", " ")


def format_age(millis: int | None) -> str:
    """Such as `3d4h ago`."""
    if millis is None or millis < 0:
        return "-"
    seconds = (now_ms() - millis) // 1000
    return f"{format_duration(seconds)} ago" if seconds >= 0 else f"in {format_duration(-seconds)}"


def _parse_spelt_date(text: str) -> datetime:
    from dateutil import parser

    def zone(name: str | None, offset: int | None) -> int | None:
        # Abbreviations mean different zones in different countries, and GMT+2 has two readings.
        if (name and offset != 0) or re.search(r"(UTC|GMT)[+-]0*[1-9]", text):
            raise UsageError(f"the zone in {text!r} is ambiguous: write an offset like +02:00")
        return offset

    def read(default: datetime, dayfirst: bool) -> datetime:
        return parser.parse(text, default=default, dayfirst=dayfirst, tzinfos=zone)

    date = read(datetime(2000, 1, 1), dayfirst=False)
    if date != read(datetime(2004, 3, 2), dayfirst=False) or str(date.year) not in text:
        raise ValueError("the day, the month or the full year is missing")
    other = read(date, dayfirst=True)
    if other != date and not text.startswith(str(date.year)):
        raise UsageError(f"{text!r} is ambiguous: write {date:%Y-%m-%d} or {other:%Y-%m-%d}")
    return date
