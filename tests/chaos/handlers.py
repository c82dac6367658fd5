"""The handlers that the campaign's consumers run. They fail in every way they can think of."""

import asyncio
import os
import sys
from pathlib import Path

from tests.chaos.calls import CallLog
from tests.chaos.records import REPLAYABLE, SENT_AT, Fate, checksum, fate_of, number_in

_log = CallLog(Path(os.environ["CHAOS_CALL_LOG"]))


class Refusal(Exception):
    is_unretriable = True


class Unprintable(Exception):
    def __str__(self):
        raise RuntimeError("no words")


def handle(record):
    if (number := _log_call(record)) is not None:
        _raise_for(number)


async def handle_async(record):
    if (number := _log_call(record)) is not None:
        if number % 1009 == 0:
            await asyncio.Event().wait()
        await asyncio.sleep(0)
        _raise_for(number)


def _log_call(record):
    """Returns the record's number if the call is to fail."""
    headers = record.headers
    number = number_in(headers)
    fate, is_copy = fate_of(number), record.timestamp != SENT_AT
    succeeds = (
        fate is Fate.FINE
        or (fate is Fate.FLAKY and record.attempt > 1)
        or (fate in REPLAYABLE and is_copy)
    )
    seen = checksum(record.key, record.value, headers)
    _log.add(number, record.partition, record.attempt, is_copy, succeeds, seen)
    return None if succeeds else number


def _raise_for(number):
    if fate_of(number) not in (Fate.FLAKY, Fate.EXHAUSTED):
        raise Refusal(f"order {number} is refused")
    if number % 101 == 0:
        raise ValueError("é" * 100_000)
    if number % 11 == 0:
        raise Unprintable
    if number % 11 == 1:
        sys.exit(3)
    if number % 11 == 2:
        raise asyncio.CancelledError
    raise TimeoutError(f"order {number} timed out")
