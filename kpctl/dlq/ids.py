"""A dead letter's id is `partition:offset`, and `partition:first-last` names a run of them."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from pyroaring import BitMap64

from kpctl.errors import UsageError

Place = tuple[int, int]
"""A dead letter's partition and offset."""

Offsets = Mapping[int, BitMap64]
"""A set of offsets for each partition."""

_SPAN = re.compile(r"([0-9]{1,10}):([0-9]{1,19})(?:-([0-9]{1,19}))?")


class Span(NamedTuple):
    partition: int
    first: int
    last: int


def parse_ids(texts: Iterable[str]) -> list[Span]:
    """Each text holds ids or runs, apart by commas or white space."""
    return [_parse_span(word) for text in texts for word in text.replace(",", " ").split() or [""]]


def parse_id(text: str) -> Place:
    """The partition and offset of exactly one dead letter."""
    span = _parse_span(text.strip())
    if span.first != span.last:
        raise UsageError(f"{text!r} is a run of ids: give one, like {span.partition}:{span.first}")
    return span.partition, span.first


def format_ids(offsets: Offsets) -> list[str]:
    """The shortest list of ids and runs that `parse_ids` reads back as `offsets`."""
    spans: list[Span] = []
    for partition in sorted(offsets):
        for offset in offsets[partition]:
            if spans and spans[-1].partition == partition and spans[-1].last == offset - 1:
                spans[-1] = Span(partition, spans[-1].first, offset)
            else:
                spans.append(Span(partition, offset, offset))
    return [f"{p}:{first}" + (f"-{last}" if last > first else "") for p, first, last in spans]


def within(spans: Iterable[Span], partition: int, bounds: range) -> BitMap64:
    """The offsets of `bounds` that the spans name. A span may be far too long to hold whole."""
    offsets = BitMap64()
    for span in spans:
        first, stop = max(span.first, bounds.start), min(span.last + 1, bounds.stop)
        if span.partition == partition and first < stop:
            offsets.add_range(first, stop)
    return offsets


def _parse_span(text: str) -> Span:
    if not (found := _SPAN.fullmatch(text)):
        raise UsageError(f"{text!r} is not an id: write PARTITION:OFFSET, like 3:17 or 3:10-40")
    span = Span(int(found[1]), int(found[2]), int(found[3] or found[2]))
    if span.last < span.first:
        raise UsageError(f"the ids {text} run backwards: put the lower offset first")
    return span
