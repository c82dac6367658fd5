"""Sets of dead letters, as compressed offsets by partition."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from pyroaring import BitMap64


class OffsetSet(dict[int, BitMap64]):
    """Maps a partition to its offsets, and holds no empty partition."""

    @classmethod
    def of(cls, places: Iterable[tuple[int, int]]) -> "OffsetSet":
        grouped: defaultdict[int, list[int]] = defaultdict(list)
        for partition, offset in places:
            grouped[partition].append(offset)
        return cls({partition: BitMap64(offsets) for partition, offsets in grouped.items()})

    @property
    def count(self) -> int:
        return sum(map(len, self.values()))

    def has(self, partition: int, offset: int) -> bool:
        return partition in self and offset in self[partition]

    def places(self) -> Iterator[tuple[int, int]]:
        return ((partition, offset) for partition in sorted(self) for offset in self[partition])

    def add(self, other: Mapping[int, BitMap64]) -> None:
        for partition, offsets in other.items():
            if partition in self:
                self[partition] |= offsets
            elif offsets:
                self[partition] = BitMap64(offsets)

    def remove(self, other: Mapping[int, BitMap64]) -> None:
        for partition in self.keys() & other.keys():
            self[partition] -= other[partition]
            if not self[partition]:
                del self[partition]

    def without(self, *others: Mapping[int, BitMap64]) -> "OffsetSet":
        rest = OffsetSet()
        rest.add(self)
        for other in others:
            rest.remove(other)
        return rest

    def within(self, other: Mapping[int, BitMap64]) -> "OffsetSet":
        shared = ((number, self[number] & other[number]) for number in self.keys() & other.keys())
        return OffsetSet({partition: offsets for partition, offsets in shared if offsets})

    def at_or_above(self, floors: Mapping[int, int]) -> "OffsetSet":
        rest = self.without()
        for partition in self.keys() & floors.keys():
            if floors[partition] > self[partition].max():
                del rest[partition]
            elif floors[partition] > self[partition].min():
                rest[partition].remove_range(self[partition].min(), floors[partition])
        return rest

    def pieces(self, size: int) -> Iterator["OffsetSet"]:
        """Disjoint parts of at most `size` offsets."""
        piece, room = OffsetSet(), size
        for partition, offsets in sorted(self.items()):
            taken = 0
            while taken < len(offsets):
                part = piece[partition] = offsets[taken : taken + room]
                taken, room = taken + len(part), room - len(part)
                if not room:
                    yield piece
                    piece, room = OffsetSet(), size
        if piece:
            yield piece
