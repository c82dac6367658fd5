"""Who did what to a topic's dead letters, when and why."""

import dataclasses
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from kpctl.dlq.ids import Place, parse_id
from kpctl.dlq.ledger.entries import Action, Entry
from kpctl.dlq.ledger.fingerprints import SIZE
from kpctl.dlq.ledger.lease import status
from kpctl.dlq.ledger.reading import read_entries
from kpctl.dlq.letter import DeadLetter
from kpctl.dlq.lineage import ancestors, children
from kpctl.dlq.queue import DeadLetterQueue
from kpctl.dlq.shape import error_line
from kpctl.dlq.times import iso_time
from kpctl.text import plural

_WORDS = {
    Action.REPLAY: "replay",
    Action.DISCARD: "discard",
    Action.RESTORE: "restore",
    Action.CUT: "purge",
    Action.IMPORT: "import",
    Action.CANCEL: "cancel",
}


@dataclass
class Event:
    at: int
    """Epoch milliseconds."""
    action: str
    """What a command did, `failed` for a dead letter's arrival, or an unfinished run's status."""
    who: str | None = None
    run: str | None = None
    reason: str | None = None
    id: str | None = None
    """The dead letter, in the history of one."""
    count: int = 0
    destination: str | None = None
    note: str | None = None

    def describe(self) -> str:
        parts = [
            self.id or (plural(self.count, "dead letter") if self.count else None),
            self.destination and f"to {self.destination}",
            self.note and f"({self.note})",
        ]
        return " ".join(filter(None, parts))

    def as_json(self) -> dict[str, Any]:
        return {**dataclasses.asdict(self), "at": iso_time(self.at)}


def topic_history(queue: DeadLetterQueue) -> list[Event]:
    """Oldest first, with the batches of a run added up. Unfinished runs come last."""
    ledger = queue.refresh().require()
    events: dict[object, Event] = {}
    for start, entry in _changes(queue):
        key = (start.at, entry.run, entry.action, entry.destination, entry.note)
        event = events.setdefault(key, _event(start, entry))
        event.count += entry.offsets.count or len(entry.fingerprints) // SIZE
    unfinished = [
        Event(
            run.seen,
            status(ledger, run),
            run.start.who,
            name,
            run.start.reason,
            count=run.remaining.count,
            note=f"still to go, of {run.planned:,}",
        )
        for name, run in ledger.unfinished.items()
        if run.remaining
    ]
    return [*events.values(), *unfinished]


def letter_history(queue: DeadLetterQueue, letter_id: str) -> list[Event]:
    """The whole chain of failures and replays that a dead letter is part of, even once purged."""
    queue.refresh().require()
    changes = [(start, dataclasses.replace(e, fingerprints=b"")) for start, e in _changes(queue)]
    place = parse_id(letter_id)
    if not any(entry.offsets.has(*place) for _, entry in changes):
        queue.get(letter_id)  # says why, if there is no such dead letter
    chain = ancestors(queue, place)
    events = [event for link in chain[:-1] for event in _events_of(*link, changes)]
    generation = chain[-1:]
    seen = {link[0] for link in chain}
    while generation:
        found = [event for link in generation for event in _events_of(*link, changes)]
        events += found
        replays = [(event.id, event.at) for event in found if event.id and event.destination]
        generation = [link for link in children(queue, replays) if link[0] not in seen]
        seen.update(link[0] for link in generation)
    return events


def _changes(queue: DeadLetterQueue) -> Iterator[tuple[Entry, Entry]]:
    """Each entry that changed something, with the start of its run."""
    start = Entry(Action.START)
    for _, entry in read_entries(queue.reader, queue.topic, fingerprints=True):
        if entry.action == Action.START:
            start = entry
        elif entry.action in _WORDS:
            yield start, entry


def _event(start: Entry, entry: Entry) -> Event:
    return Event(
        entry.at,
        _WORDS[entry.action],
        entry.who,
        entry.run,
        start.reason,
        destination=entry.destination,
        note=entry.note,
    )


def _events_of(
    place: Place, letter: DeadLetter | None, changes: Iterable[tuple[Entry, Entry]]
) -> Iterator[Event]:
    name = f"{place[0]}:{place[1]}"
    if letter:
        action = "failed again" if letter.replay_of else "failed"
        yield Event(
            letter.timestamp,
            action,
            letter.group,
            id=name,
            count=1,
            note=error_line(letter.error_type, letter.error_message),
        )
    for start, entry in changes:
        if entry.offsets.has(*place):
            yield dataclasses.replace(_event(start, entry), id=name, count=1)
