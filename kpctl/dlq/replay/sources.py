"""The bytes to send for each dead letter: its own, or those of the record it came from."""

from collections.abc import Sequence

from msgspec.structs import replace

from kpctl.dlq.dialects.resend import Resend, resend, resend_source
from kpctl.dlq.ledger.offsets import OffsetSet
from kpctl.dlq.letter import DeadLetter
from kpctl.dlq.replay.options import RETRY, ReplayOptions
from kpctl.dlq.replay.routes import is_internal
from kpctl.errors import ClusterError
from kpctl.kafka.reading import Reader
from kpctl.message import Message

_GONE = "its source record is not to be found"


def contents(reader: Reader, letters: Sequence[DeadLetter], options: ReplayOptions) -> list[Resend]:
    """One for each letter. Where it is not `sendable`, `loss` says why.

    One that is sendable and has a `loss` is the dead letter's own, for want of its source.
    """
    found = [resend(letter) for letter in letters]
    wanted: dict[str | None, list[int]] = {}
    for index, copy in enumerate(found):
        if copy.loss or options.from_origin:
            # Some dialects name a partition and an offset, and leave the topic to the operator.
            topic = letters[index].origin_topic or (None if options.to == RETRY else options.to)
            wanted.setdefault(topic, []).append(index)
    for topic, indexes in wanted.items():
        places = {index: _place(letters[index]) for index in indexes}
        try:
            sources = _fetch(reader, topic, OffsetSet.of(filter(None, places.values())))
        except ClusterError as error:  # the source may well exist, so nothing stands in for it
            for index in indexes:
                found[index] = replace(found[index], loss=str(error), sendable=False)
            continue
        for index, place in places.items():
            source = sources.get(place) if place else None
            found[index] = _best(letters[index], found[index], source)
    return found


def _place(letter: DeadLetter) -> tuple[int, int] | None:
    partition, offset = letter.origin_partition, letter.origin_offset
    return None if partition is None or offset is None else (partition, offset)


def _best(letter: DeadLetter, own: Resend, source: Message | None) -> Resend:
    original = None if source is None else resend_source(letter, source)
    if original and original.sendable:
        return original
    why = (original and original.loss) or _GONE
    return replace(own, loss=f"{own.loss}, and {why}" if own.loss else why)


def _fetch(reader: Reader, name: str | None, places: OffsetSet) -> dict[tuple[int, int], Message]:
    if not (name and places) or is_internal(name) or not (topic := reader.admin.find(name)):
        return {}
    ends = reader.admin.offsets(topic, "end")
    present = places.without(places.at_or_above(ends)).at_or_above(
        reader.admin.offsets(topic, "start")
    )
    return {
        (message.partition(), message.offset()): message
        for batch in reader.read(topic, {number: present.get(number, ()) for number in ends})
        for message in batch
    }
