"""Where a record goes when its own partition number is unknown or missing."""

ANY_PARTITION = -1
"""Leaves the choice to the client, which every kpctl producer sets to Java's murmur2."""


def keep_partition(partition: int | None, available: int) -> int:
    return partition if partition is not None and 0 <= partition < available else ANY_PARTITION
