"""How large records and batches may be."""

USUAL_SIZE_LIMIT = 1_048_588
"""The broker's default for `max.message.bytes`."""
SAFE_BATCH_BYTES = 16_384
"""Java's default, which any topic in use accepts."""


def fitting_batch_bytes(size_limit: int | None) -> int:
    """The broker rejects a batch over the topic's limit, however small its records are."""
    return min(size_limit, USUAL_SIZE_LIMIT) * 9 // 10 if size_limit else SAFE_BATCH_BYTES
