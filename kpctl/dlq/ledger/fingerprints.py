"""Remember millions of records by a short digest of each."""

from collections import defaultdict
from hashlib import sha256

SIZE = 10
"""Bytes. Among a billion records, the chance that any two collide is below one in a million."""


def fingerprint(data: bytes) -> bytes:
    return sha256(data).digest()[:SIZE]


class Fingerprints:
    """A set that packs its members together, in an eighth of the memory of Python's own."""

    def __init__(self) -> None:
        self._buckets: defaultdict[bytes, bytearray] = defaultdict(bytearray)

    def __contains__(self, digest: bytes) -> bool:
        return digest in self._buckets[digest[:2]]

    def add(self, digest: bytes) -> bool:
        """Whether `digest` is new."""
        bucket = self._buckets[digest[:2]]
        if new := digest not in bucket:
            bucket += digest
        return new

    def remove(self, digest: bytes) -> None:
        self._buckets[digest[:2]] = self._buckets[digest[:2]].replace(digest, b"")

    def load(self, joined: bytes) -> None:
        """Add digests that lie end to end, as in a ledger entry."""
        buckets = self._buckets
        for start in range(0, len(joined), SIZE):
            buckets[joined[start : start + 2]] += joined[start : start + SIZE]
