"""Follow `kp-replay-of` between a dead letter and those that its copies became."""

from collections.abc import Sequence

from kpctl.dlq.ids import Place, parse_id
from kpctl.dlq.letter import DeadLetter
from kpctl.dlq.queue import DeadLetterQueue
from kpctl.dlq.selection import Selection
from kpctl.errors import UsageError

CLOCK_SLACK_MS = 300_000
"""How far a consumer's clock may lag behind that of whoever replayed."""

Link = tuple[Place, DeadLetter | None]
"""A dead letter's place, and the letter itself unless it has been deleted."""


def parent_place(letter: DeadLetter, topic: str) -> Place | None:
    """The dead letter in `topic` that `letter` is a replay of."""
    parent_topic, _, parent_id = (letter.replay_of or "").partition(":")
    try:
        return parse_id(parent_id) if parent_topic == topic else None
    except UsageError:
        return None


def ancestors(queue: DeadLetterQueue, place: Place) -> list[Link]:
    """From the first failure that is still known, down to `place` itself."""
    ends = queue.admin.offsets(queue.topic, "end")
    chain: dict[Place, DeadLetter | None] = {}
    link: Place | None = place
    while link and link not in chain and link[1] < ends.get(link[0], 0):
        found = [letter for batch in queue.fetch({link[0]: [link[1]]}) for letter in batch]
        chain[link] = found[0] if found else None
        link = parent_place(found[0], queue.topic.name) if found else None
    return list(reversed(chain.items()))


def children(queue: DeadLetterQueue, replays: Sequence[tuple[str, int]]) -> list[Link]:
    """What came of these replays, each given as a dead letter's id and the time it was sent."""
    if not replays:
        return []
    parents = {f"{queue.topic.name}:{letter_id}" for letter_id, _ in replays}
    since = min(at for _, at in replays) - CLOCK_SLACK_MS
    return [
        ((letter.partition, letter.offset), letter)
        for batch in queue.scan(Selection(state="any", since=since), ledger=queue.ledger)
        for letter in batch
        if letter.replay_of in parents
    ]
