"""Read a dead-letter topic's ledger. This joins no group and creates nothing."""

from collections.abc import Iterator
from dataclasses import replace

from kpctl.dlq.ledger.entries import FINGERPRINTS, Entry, MalformedEntry, decode_entry
from kpctl.dlq.ledger.state import LedgerState
from kpctl.errors import ClusterError
from kpctl.kafka.admin import Admin, Topic
from kpctl.kafka.names import is_topic_name
from kpctl.kafka.reading import Reader
from kpctl.message import Message, read_headers

SUFFIX = "-ledger"
PARTITION = 0


def ledger_name(topic: str) -> str:
    return topic + SUFFIX


def read_ledger(reader: Reader, topic: Topic) -> LedgerState:
    """No ledger means that everything is open. One that cannot be read sets `problem`."""
    state = LedgerState()
    try:
        catch_up(state, reader, topic)
    except ClusterError as error:
        return LedgerState(problem=f"the state of {topic.name} is unknown: {error}")
    return state


def catch_up(state: LedgerState, reader: Reader, topic: Topic) -> None:
    """Fold in the entries that `state` has not seen. Raises `ClusterError`."""
    lacks_id = False
    for offset, entry in read_entries(reader, topic, since=state.position):
        state.apply(entry)
        state.position = offset + 1
        lacks_id = lacks_id or None in (entry.topic_id, topic.id)
    if lacks_id:
        _check_marks_fit(state, reader.admin, topic)


def read_entries(
    reader: Reader, topic: Topic, *, since: int = 0, fingerprints: bool = False
) -> Iterator[tuple[int, Entry]]:
    """The committed entries about `topic`, with their offsets. Raises `ClusterError`."""
    if (ledger := find_ledger(reader.admin, topic)) is None:
        return
    # Writers take turns, so nothing is committed beyond a transaction that is still open.
    end = reader.admin.offsets(ledger, "stable")[PARTITION]
    for batch in reader.read(ledger, {PARTITION: range(since, end)}):
        for message in batch:
            entry = _decode(message, fingerprints)
            if None in (entry.topic_id, topic.id) or entry.topic_id == topic.id:
                yield message.offset(), entry
    if reader.admin.offsets(ledger, "start")[PARTITION]:
        raise ClusterError(f"the first entries of {ledger.name} have been deleted")


def find_ledger(admin: Admin, topic: Topic) -> Topic | None:
    name = ledger_name(topic.name)
    ledger = admin.find(name) if is_topic_name(name) else None
    return ledger and replace(ledger, partitions=1)


def _decode(message: Message, fingerprints: bool) -> Entry:
    where = f"entry {message.offset()} of {message.topic()}"
    try:
        entry = decode_entry(message.value())
        if fingerprints:
            entry.fingerprints = dict(read_headers(message) or ()).get(FINGERPRINTS) or b""
    except MalformedEntry as error:
        raise ClusterError(f"{where} {error}") from None
    except SystemError:  # how the client reports a header's name that is not UTF-8
        raise ClusterError(f"{where} has unreadable headers") from None
    return entry


def _check_marks_fit(state: LedgerState, admin: Admin, topic: Topic) -> None:
    """Without a topic id, this is the only sign that the topic was recreated."""
    ends = admin.offsets(topic, "end")
    if state.replayed.at_or_above(ends) or state.discarded.at_or_above(ends):
        raise ClusterError(
            f"{ledger_name(topic.name)} marks records beyond the topic's end; "
            "if the topic was recreated, delete its ledger too"
        )
