"""The only way to change a dead-letter topic: one run, under the lease, in transactions."""

import getpass
import secrets
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from threading import Event, Lock, Thread
from typing import Self

from kpctl.dlq.ledger.entries import FINGERPRINTS, Action, Entry, encode_entry
from kpctl.dlq.ledger.lease import HEARTBEAT, wait_for_turn
from kpctl.dlq.ledger.offsets import OffsetSet
from kpctl.dlq.ledger.reading import PARTITION, catch_up, read_ledger
from kpctl.dlq.ledger.topic import ensure_ledger
from kpctl.errors import ClusterError, KpctlError, Refused
from kpctl.kafka.admin import Topic
from kpctl.kafka.client import Producer
from kpctl.kafka.reading import Reader
from kpctl.kafka.sizes import SAFE_BATCH_BYTES
from kpctl.kafka.transactions import Transactions
from kpctl.text import printable
from kpctl.units import now_ms

_OFFSETS_AN_ENTRY = 50_000  # keeps even a very sparse set under the broker's size limit
_LONGEST_REASON = 1000


def transactional_id(topic: str) -> str:
    return f"kpctl-{topic}"


class LedgerWriter:
    """A context manager for one run. Inside it, no other writer can have changed `state`.

    Entering raises `Refused` while a colleague is at work, and if `stop` is set before it is done.
    A writer that is fenced stays fenced.
    `run` continues an unfinished run, and `batch_bytes` must suit every topic that is written to.
    """

    def __init__(
        self,
        reader: Reader,
        topic: Topic,
        command: str,
        *,
        reason: str | None = None,
        transactional: bool = True,
        run: str | None = None,
        batch_bytes: int = SAFE_BATCH_BYTES,
        stop: Event | None = None,
    ) -> None:
        self.run = run or secrets.token_hex(4)
        self.finished = True
        """Whether leaving ends the run, or leaves it to be resumed."""
        self._reader, self._topic, self._batch_bytes = reader, topic, batch_bytes
        self._id = transactional_id(topic.name) if transactional else None
        self._who, self._stop = _who(), stop or Event()
        self._start = Entry(
            Action.START, command=command, reason=reason and printable(reason[:_LONGEST_REASON])
        )
        self._lock = Lock()
        self._closing = Event()
        self._last_write = time.monotonic()
        self._heartbeat = Thread(target=self._keep_lease, name="kpctl-lease", daemon=True)

    def __enter__(self) -> Self:
        admin = self._reader.admin
        self.check_same_topic()
        self._ledger = ensure_ledger(admin, self._topic)
        self.state = read_ledger(self._reader, self._topic).require()
        wait_for_turn(self.state, self._reader, self._topic, self._stop)
        self._check_stop()
        self.transactions = Transactions(admin.cluster, self._id, self._batch_bytes)
        self.transactions.take_over(self._ledger.name)
        # Only now, with every earlier writer fenced, is what the ledger says final.
        self._wait_until_readable()
        catch_up(self.state, self._reader, self._topic)
        self._check_stop()
        self.commit(self._start)
        self._heartbeat.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._heartbeat.join()
        # Without this last entry the work still stands, and the lease runs out by itself.
        with suppress(KpctlError):
            self.commit(Entry(Action.FINISH if self.finished else Action.PAUSE))
            self._wait_until_readable()

    def check_same_topic(self) -> None:
        """Raises `ClusterError` if the planned offsets now mean another topic's records."""
        if self._reader.admin.describe(self._topic.name).id != self._topic.id:
            raise ClusterError(f"topic {self._topic.name} was recreated since the plan was made")

    @contextmanager
    def transaction(self) -> Iterator[Producer]:
        """What the block produces and appends is committed together. See `Transactions`."""
        with self._lock, self.transactions.transaction():
            yield self.transactions.producer
            self._last_write = time.monotonic()

    def append(self, entry: Entry) -> None:
        """Inside a transaction, once the records that `entry` speaks of are acknowledged."""
        stamped = replace(
            entry, run=entry.run or self.run, who=self._who, at=now_ms(), topic_id=self._topic.id
        )
        self.transactions.producer.produce(
            self._ledger.name,
            encode_entry(stamped),
            partition=PARTITION,
            headers=[(FINGERPRINTS, entry.fingerprints)] if entry.fingerprints else [],
            on_delivery=self.transactions.check_delivery,
        )

    def commit(self, entry: Entry) -> None:
        """A transaction of its own for `entry`, whose offsets may be any number."""
        with self.transaction():
            for piece in list(entry.offsets.pieces(_OFFSETS_AN_ENTRY)) or [OffsetSet()]:
                self.append(replace(entry, offsets=piece))

    def _check_stop(self) -> None:
        if self._stop.is_set():
            raise Refused("interrupted, and nothing changed")

    def _keep_lease(self) -> None:
        # The run's own next transaction meets the same failure, and reports it.
        with suppress(KpctlError):
            while not self._closing.wait(HEARTBEAT / 8):
                if time.monotonic() - self._last_write > HEARTBEAT:
                    self.commit(Entry(Action.ALIVE))

    def _wait_until_readable(self) -> None:
        """A commit returns a moment before readers can see it."""
        admin = self._reader.admin
        deadline = time.monotonic() + admin.cluster.timeout
        end = admin.offsets(self._ledger, "end")[PARTITION]
        while admin.offsets(self._ledger, "stable")[PARTITION] < end:
            if time.monotonic() > deadline:
                raise ClusterError(f"a transaction is still open on {self._ledger.name}; try again")
            time.sleep(0.005)


def _who() -> str:
    try:
        user = getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        user = "unknown"
    return printable(f"{user}@{socket.gethostname()}")
