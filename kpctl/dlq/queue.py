"""The handle on one dead-letter topic."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from threading import Event
from typing import Self

from kpctl.codecs.display import Decoder
from kpctl.config.resolve import Config
from kpctl.dlq.dialects import Dialects
from kpctl.dlq.ids import parse_id
from kpctl.dlq.ledger.reading import read_ledger
from kpctl.dlq.ledger.state import LedgerState
from kpctl.dlq.letter import DeadLetter
from kpctl.dlq.scan import Progress, Scan
from kpctl.dlq.selection import Selection
from kpctl.errors import ClusterError, UsageError
from kpctl.kafka.admin import Admin
from kpctl.kafka.cluster import Cluster
from kpctl.kafka.names import check_topic_name
from kpctl.kafka.reading import Reader
from kpctl.message import Message

_FOLLOW_INTERVAL = 0.5


class DeadLetterQueue:
    """Reading through it joins no group, commits nothing and creates nothing.

    Every method blocks, may be called from any thread, and raises `ClusterError` when the answer
    would be incomplete. Use it as a context manager, or call `close`.
    """

    def __init__(
        self,
        cluster: Cluster,
        topic: str,
        *,
        dialects: Dialects | None = None,
        decoder: Decoder | None = None,
        read_only: bool = False,
    ) -> None:
        check_topic_name(topic)
        self.cluster = cluster
        self.decoder = decoder or Decoder()
        self.read_only = read_only
        self.admin = Admin(cluster)
        self.reader = Reader(self.admin)
        try:
            self.topic = self.admin.describe(topic)
        except BaseException:
            self.close()
            raise
        self.dialects = (dialects or Dialects()).on_topic(topic, self.admin.topics)
        self._ledger: LedgerState | None = None

    @classmethod
    def from_config(cls, config: Config, topic: str, dialect: str | None = None) -> Self:
        """With the configuration's cluster, dialects, schema registry and read-only setting."""
        return cls(
            config.cluster,
            topic,
            dialects=Dialects(dialect, config.table("dialects")),
            decoder=Decoder(config.registry),
            read_only=config.read_only,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.reader.close()
        self.admin.close()
        self.decoder.registry.close()

    @property
    def ledger(self) -> LedgerState:
        """As it was last read. If it is unreadable, `problem` says why and no state is known."""
        return self._ledger or self.refresh()

    def refresh(self) -> LedgerState:
        """Read the ledger again, and notice new partitions."""
        topic = self.admin.describe(self.topic.name)
        if topic.id != self.topic.id:
            raise ClusterError(f"topic {topic.name} was recreated, so its ids mean other records")
        self.topic = topic
        self._ledger = read_ledger(self.reader, topic)
        return self._ledger

    def select(self, selection: Selection | None = None) -> Iterator[DeadLetter]:
        """The selected dead letters, by partition and then offset. The default is the open ones."""
        for batch in self.scan(selection, ordered=True):
            yield from batch

    def scan(
        self,
        selection: Selection | None = None,
        *,
        ledger: LedgerState | None = None,
        starts: Mapping[int, int] | None = None,
        ends: Mapping[int, int] | None = None,
        ordered: bool = False,
        progress: Progress | None = None,
        stop: Event | None = None,
    ) -> Scan:
        """Batches of the selected dead letters. Partitions are mixed, unless `ordered`.

        By default, a scan reads the ledger afresh and covers what the topic holds now.
        """
        return Scan(
            self,
            selection or Selection(),
            ledger or self.refresh(),
            starts=starts,
            ends=ends,
            ordered=ordered,
            progress=progress,
            stop=stop,
        )

    def follow(
        self, selection: Selection, starts: Mapping[int, int], stop: Event | None = None
    ) -> Iterator[list[DeadLetter]]:
        """What arrives from `starts` on, such as a scan's `ends`, until `stop` or the limit."""
        stop = stop or Event()
        while not stop.wait(_FOLLOW_INTERVAL):
            ends = self.admin.offsets(self.admin.describe(self.topic.name), "stable")
            if all(end == starts.get(number, 0) for number, end in ends.items()):
                continue
            ends = {number: max(end, starts.get(number, 0)) for number, end in ends.items()}
            scan = self.scan(selection, starts=starts, ends=ends, stop=stop)
            yield from scan
            starts = ends
            if scan.matched == selection.limit:
                return
            if selection.limit is not None:
                selection = replace(selection, limit=selection.limit - scan.matched)

    def fetch(
        self, offsets: Mapping[int, Iterable[int]], *, stop: Event | None = None
    ) -> Iterator[list[DeadLetter]]:
        """Batches of the dead letters at offsets that a scan found, less any deleted since."""
        ledger = self.ledger
        for messages in self.reader.read(self.topic, offsets, stop=stop):
            if messages:
                yield self.letters(messages, ledger)

    def get(self, id: str) -> DeadLetter:
        """One dead letter, in any state. Raises `UsageError` when there is none with that id."""
        partition, offset = parse_id(id)
        scan = self.scan(Selection(ids=id, state="any"))
        if found := [letter for batch in scan for letter in batch]:
            return found[0]
        deleted = offset < scan.bounds[partition].start
        reason = "it has been deleted" if deleted else "that offset holds no committed record"
        raise UsageError(f"{self.topic.name} has no dead letter {id}: {reason}")

    def letters(self, messages: Iterable[Message], ledger: LedgerState) -> list[DeadLetter]:
        """Records of this topic as dead letters, each with its state."""
        letters = self.dialects.letters(messages)
        if ledger.replayed or ledger.discarded:
            for letter in letters:
                letter.state = ledger.state_of(letter.partition, letter.offset)
        elif not ledger.problem:
            for letter in letters:
                letter.state = "open"
        return letters
