"""A record's number decides its bytes and its fate, so nothing that is sent need be remembered."""

import random
from enum import Enum
from zlib import crc32

SIZE_LIMIT = 100_000
"""The main topics' max.message.bytes."""
SENT_AT = 1_700_000_000_000
"""Every original's timestamp. A replayed copy is stamped later, which tells the two apart."""
RETRIES = 2
KEYS = 997

_ODD_HEADERS = [("a", b"1"), ("b", b"\xc3\x28\x00\xff"), ("a", b"3"), ("nil", None), ("empty", b"")]
_AT_THE_LIMIT = 20_000


class Fate(Enum):
    FINE = b"fine"
    FLAKY = b"flaky"
    """Fails once."""
    REFUSED = b"refused"
    """A dead letter at once, and handled when replayed."""
    EXHAUSTED = b"exhausted"
    """A dead letter after its retries, and handled when replayed."""
    DISPUTED = b"disputed"
    """Like REFUSED, but operators also discard and restore it."""
    JUNK = b"junk"
    """A dead letter that operators purge."""


REPLAYABLE = {Fate.REFUSED, Fate.EXHAUSTED, Fate.DISPUTED}
DISCARDABLE = {Fate.DISPUTED, Fate.JUNK}

# Five in a hundred fail.
_FATES = [
    *[Fate.JUNK] * 5,
    *[Fate.FLAKY] * 20,
    *[Fate.REFUSED] * 15,
    *[Fate.EXHAUSTED] * 5,
    *[Fate.DISPUTED] * 5,
    *[Fate.FINE] * 950,
]


def fate_of(number):
    return _FATES[number * 387 % 1000]


def key_of(number):
    lane = number % KEYS
    return None if lane < 20 else b"" if lane < 30 else b"\xffk%d" % lane


def content_of(number):
    """Key, value and headers."""
    value, headers = b'{"n":%d,"amount":1.10}' % number, [("n", b"%d" % number)]
    if (fate := fate_of(number)) is not Fate.FINE:
        headers.append(("fate", fate.value))
        if fate in REPLAYABLE:
            headers.append(("replayable", b"yes"))
        if number % 3 == 0:
            headers += _ODD_HEADERS
        value = (None, b"", b"null", b"\0\xfe%d" % number, value, value, value)[number % 7]
        if number % _AT_THE_LIMIT == 0:
            value = random.Random(number).randbytes(SIZE_LIMIT - 200)
    return key_of(number), value, headers


def number_in(headers):
    return int(headers[0][1])


def checksum(key, value, headers):
    return crc32(repr((key, value, list(headers))).encode())
