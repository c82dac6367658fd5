"""Commit metadata, format 1: the offsets that are finished beyond the committed one."""

import base64
import re
import zlib
from collections.abc import Sequence
from itertools import accumulate, chain, pairwise

from kpctl.pipeline.offsets import Span

LONGEST_NOTE = 4095
_LENGTHS = re.compile(rb"[0-9]{1,18}(?:,[0-9]{1,18})*+")
_LONGEST_TEXT = 1 << 20


def write_note(topic_id: str | None, base: int, finished: Sequence[Span]) -> str:
    """Leaves out the highest spans until the note fits. Their records may then repeat."""
    while finished:
        edges = chain([base], chain.from_iterable(finished))
        lengths = ",".join(str(high - low) for low, high in pairwise(edges))
        note = _prefix(topic_id, base) + base64.b85encode(zlib.compress(lengths.encode())).decode()
        if len(note) <= LONGEST_NOTE and len(lengths) <= _LONGEST_TEXT:
            return note
        finished = finished[: len(finished) * 3 // 4]
    return ""


def read_note(note: str | None, topic_id: str | None, base: int) -> list[Span]:
    """Nothing, unless kpctl wrote the note for this very topic and offset."""
    prefix = _prefix(topic_id, base)
    if not note or not note.startswith(prefix):
        return []
    inflater = zlib.decompressobj()
    try:
        lengths = inflater.decompress(base64.b85decode(note.removeprefix(prefix)), _LONGEST_TEXT)
    except (ValueError, zlib.error):
        return []
    if not inflater.eof or not _LENGTHS.fullmatch(lengths):
        return []
    edges = list(accumulate(map(int, lengths.split(b",")), initial=base))
    return list(zip(edges[1::2], edges[2::2], strict=False))


def _prefix(topic_id: str | None, base: int) -> str:
    return f"kp1:{topic_id or ''}:{base}:"
