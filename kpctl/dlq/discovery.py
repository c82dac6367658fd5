"""Find a cluster's dead-letter topics, whichever framework writes them."""

import re
from collections import Counter
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from threading import Event

from kpctl.dlq.dialects import Dialects
from kpctl.dlq.ledger.reading import SUFFIX, ledger_name, read_ledger
from kpctl.dlq.scan import Progress
from kpctl.errors import Denied, MissingTopic
from kpctl.kafka.admin import Admin
from kpctl.kafka.reading import Reader

COUNTED_EXACTLY = 5000
"""A topic with more offsets than this is not read through."""
_SAMPLE = 5
_THREADS = 8

_WORD_START = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|[._]")
_TELLING_WORD = re.compile(
    r"(?:^|-)(?:dlq|dlt|dlx|dead-?letters?(?:queue|topic)?|poison(?:ed)?|parking-?lot)[0-9]*(?:-|$)"
    r"|^error-|-errors?$"
)
_RETRY_TOPIC = re.compile(r"[._-]retry(?:[._-][0-9]+)?$")


@dataclass
class FoundQueue:
    """What could not be read is None, and `problem` says why."""

    topic: str
    partitions: int
    total: int | None = None
    open: int | None = None
    exact: bool = False
    """Otherwise the counts are of offsets, which transaction markers and gaps also take up."""
    dialect: str | None = None
    problem: str | None = None

    def spell(self, count: int | None) -> str:
        """`open` or `total`, for a person."""
        return "?" if count is None else f"{'' if self.exact or not count else '~'}{count:,}"


def is_named_like_one(name: str) -> bool:
    return _TELLING_WORD.search(_WORD_START.sub("-", name).lower()) is not None


def find_queues(
    admin: Admin,
    dialects: Dialects | None = None,
    *,
    probe: bool = False,
    listed: Callable[[list[FoundQueue]], None] | None = None,
    progress: Progress | None = None,
    stop: Event | None = None,
) -> list[FoundQueue]:
    """Those with a telling name or a ledger. `probe` also looks at every other topic's headers.

    `listed` is given the former at once, and their counts are then filled in, until `stop`.
    """
    topics = admin.topics()
    dialects = dialects or Dialects()
    names = [name for name in sorted(topics) if not _is_bookkeeping(name, topics)]
    certain = {name for name in names if is_named_like_one(name) or ledger_name(name) in topics}
    candidates = [
        FoundQueue(name, topics[name])
        for name in names
        if name in certain or (probe and not _RETRY_TOPIC.search(name))
    ]
    if listed:
        listed([found for found in candidates if found.topic in certain])

    def is_queue(found: FoundQueue) -> bool:
        is_certain = found.topic in certain
        try:
            if not (stop and stop.is_set()):
                _count(found, reader, dialects.on_topic(found.topic, lambda: topics), is_certain)
        except MissingTopic:
            return False
        except Denied as error:
            found.problem = str(error)
        return is_certain or found.dialect is not None

    queues = []
    with Reader(admin) as reader, ThreadPoolExecutor(_THREADS) as pool:
        for index, is_one in enumerate(pool.map(is_queue, candidates)):
            if is_one:
                queues.append(candidates[index])
            if progress:
                progress(index + 1, len(candidates))
    return queues


def _is_bookkeeping(name: str, topics: Collection[str]) -> bool:
    stem = name.removesuffix(SUFFIX)
    return name.startswith("__") or (stem != name and (stem in topics or is_named_like_one(stem)))


def _count(found: FoundQueue, reader: Reader, dialects: Dialects, is_certain: bool) -> None:
    admin = reader.admin
    if (topic := admin.find(found.topic)) is None:
        raise MissingTopic(found.topic)
    starts, stable, ends = (admin.offsets(topic, at) for at in ("start", "stable", "end"))
    size = sum(ends.values()) - sum(starts.values())
    whole = is_certain and size <= COUNTED_EXACTLY and stable == ends
    wanted = {n: range(starts[n], stable[n])[0 if whole else -_SAMPLE :] for n in starts}
    ledger = read_ledger(reader, topic)
    states: Counter[str | None] = Counter()
    seen: Counter[str] = Counter()
    for messages in reader.read(topic, wanted):
        states.update(ledger.state_of(m.partition(), m.offset()) for m in messages)
        seen.update(letter.dialect for letter in dialects.letters(messages[-_SAMPLE:]))
    del seen["none"]
    found.dialect = seen.most_common(1)[0][0] if seen else None
    found.exact, found.problem = whole, ledger.problem
    found.total = states.total() if whole else size
    if not ledger.problem:
        settled = sum(m.at_or_above(starts).count for m in (ledger.replayed, ledger.discarded))
        found.open = states["open"] if whole else size - settled
