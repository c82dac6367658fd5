"""Commit metadata, format 1: whose offset this is, and which are finished beyond it."""

import base64
import re
import zlib
from collections.abc import Sequence
from itertools import accumulate, chain, pairwise

from kpctl.pipeline.offsets import Span

LONGEST_NOTE = 4095
_LENGTHS = re.compile(rb"[0-9]{1,18}(?:,[0-9]{1,18})*+")
_LONGEST_TEXT = 1 << 20


def write_note(identity: str, base: int, finished: Sequence[Span]) -> str:
    """Leaves out the highest spans until the note fits. Their records may then repeat."""
    while finished:
        edges = chain([base], chain.from_iterable(finished))
        lengths = ",".join(str(high - low) for low, high in pairwise(edges))
        note = _prefix(identity, base) + base64.b85encode(zlib.compress(lengths.encode())).decode()
        if len(note) <= LONGEST_NOTE and len(lengths) <= _LONGEST_TEXT:
            return note
        finished = finished[: len(finished) * 3 // 4]
    return _prefix(identity, base)


def read_note(note: str | None, identity: str, base: int) -> list[Span]:
    """Nothing, unless kpctl wrote the note for this very topic and offset."""
    prefix = _prefix(identity, base)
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


def is_from_predecessor(note: str | None, identity: str, base: int) -> bool:
    """Whether the offset counts the records of a deleted topic that had this one's name.

    Kafka commits by name, so a consumer that has yet to notice can commit against the new topic.
    """
    topic_id, _, cluster_id = identity.partition("@")
    pattern = rf"kp1:([^@:]+)@{re.escape(cluster_id)}:{base}:"
    written = re.match(pattern, note or "")
    return bool(topic_id and written and written[1] != topic_id)


def _prefix(identity: str, base: int) -> str:
    return f"kp1:{identity}:{base}:"
