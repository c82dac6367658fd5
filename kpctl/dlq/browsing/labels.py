"""What a list shows of each dead letter, compressed to a few bytes a row."""

import marshal
import zlib
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from operator import itemgetter
from typing import Any, NamedTuple

from kpctl.dlq.letter import DeadLetter
from kpctl.dlq.shape import error_line

KEY_BYTES = 64
ERROR_CHARACTERS = 200


class Label(NamedTuple):
    offset: int
    timestamp: int
    key: bytes | None
    """Its first `KEY_BYTES`."""
    error: str


class Labels:
    """One thread may add while others look up what was added before."""

    def __init__(self) -> None:
        self._blocks: defaultdict[int, list[tuple[int, bytes]]] = defaultdict(list)

    def add(self, partition: int, letters: Sequence[DeadLetter]) -> None:
        """`letters` are in offset order, after any added before. Showing one unpacks them all."""
        rows = [
            (
                letter.offset,
                letter.timestamp,
                (key := letter.key) and key[:KEY_BYTES],
                error_line(letter.error_type, letter.error_message)[:ERROR_CHARACTERS],
            )
            for letter in letters
        ]
        self._blocks[partition].append((rows[0][0], zlib.compress(marshal.dumps(rows), 1)))

    def get(self, partition: int, offset: int) -> Label:
        blocks = self._blocks[partition]
        rows = _unpack(blocks[bisect_right(blocks, offset, key=itemgetter(0)) - 1][1])
        return Label(*rows[bisect_left(rows, offset, key=itemgetter(0))])


@lru_cache(128)
def _unpack(packed: bytes) -> Any:
    return marshal.loads(zlib.decompress(packed))
