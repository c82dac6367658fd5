"""Remember millions of records by a short digest of each."""

from hashlib import sha256

SIZE = 10
"""Bytes. Among a billion records, the chance that any two collide is below one in a million."""


def fingerprint(data: bytes) -> bytes:
    return sha256(data).digest()[:SIZE]


class Fingerprints:
    """A set that packs its members together, in an eighth of the memory of Python's own."""

    def __init__(self) -> None:
        self._buckets = [b""] * (1 << 16)
        """Digests end to end, by their first two bytes."""

    def __contains__(self, digest: bytes) -> bool:
        return digest in self._buckets[digest[0] << 8 | digest[1]]

    def add(self, digest: bytes) -> bool:
        """Whether `digest` is new."""
        index = digest[0] << 8 | digest[1]
        if new := digest not in self._buckets[index]:
            self._buckets[index] += digest
        return new

    def remove(self, digest: bytes) -> None:
        index = digest[0] << 8 | digest[1]
        self._buckets[index] = self._buckets[index].replace(digest, b"")

    def load(self, joined: bytes) -> None:
        """Add digests that lie end to end, as in a ledger entry."""
        for start in range(0, len(joined), SIZE):
            self.add(joined[start : start + SIZE])
