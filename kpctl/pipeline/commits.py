"""Commit what the trackers allow, with the note of what is finished beyond it."""

import time
from collections.abc import Callable, Iterable
from typing import Any

from kpctl.kafka.client import Consumer, KafkaError, KafkaException, TopicPartition
from kpctl.kafka.failures import DENIED
from kpctl.pipeline.note import write_note
from kpctl.pipeline.partition import Partition

# Members keep their partitions through a cooperative rebalance, but a commit can fall inside it.
_REBALANCING = frozenset(
    {KafkaError.REBALANCE_IN_PROGRESS, KafkaError.ILLEGAL_GENERATION, KafkaError.STALE_MEMBER_EPOCH}
)
_PASSING = frozenset(
    {
        *_REBALANCING,
        KafkaError.COORDINATOR_LOAD_IN_PROGRESS,
        KafkaError.COORDINATOR_NOT_AVAILABLE,
        KafkaError.NOT_COORDINATOR,
        KafkaError._TRANSPORT,
        KafkaError._WAIT_COORD,
    }
)
_RETRY_GAP = 0.1

_States = dict[Partition, tuple[int, str]]
"""Each partition's position and note."""


class Committer:
    """Runs on the polling thread. Give the consumer `report` as its `on_commit`."""

    def __init__(self, on_committed: Callable[[], None]) -> None:
        self.denied: KafkaError | None = None
        self.problem: str | None = None
        self._on_committed = on_committed
        self._sent: _States = {}
        self._awaiting_report = False
        self._notes_fit = True

    def commit_soon(self, consumer: Consumer, partitions: Iterable[Partition]) -> None:
        """Does not block. One commit is under way at a time, so none can overtake another."""
        if self._awaiting_report:
            return
        states = self._states(partitions)
        changed, self._sent = self._changed(states), states
        if changed:
            self._awaiting_report = True
            consumer.commit(offsets=_offsets(changed), asynchronous=True)
        else:
            self.problem = None  # the partitions that had one are gone

    def commit_now(
        self, consumer: Consumer, partitions: Iterable[Partition], patience: float = 0
    ) -> KafkaError | None:
        """Blocks, and returns what went wrong."""
        partitions = list(partitions)
        deadline = time.monotonic() + patience
        while states := self._changed(self._states(partitions)):
            try:
                answers = consumer.commit(offsets=_offsets(states), asynchronous=False)
                error = _first_error(answers)
            except KafkaException as failure:
                error = failure.args[0]
            had_notes = self._notes_fit
            self._learn(error)
            if not error:
                self._sent.update(states)
                break
            if had_notes == self._notes_fit:
                if error.code() not in _PASSING or time.monotonic() >= deadline:
                    return error
                time.sleep(_RETRY_GAP)
        return None

    def report(self, error: KafkaError | None, answers: list[TopicPartition]) -> None:
        self._awaiting_report = False
        self._learn(error or _first_error(answers))

    def _learn(self, error: KafkaError | None) -> None:
        self.problem = None
        if not error:
            self._on_committed()
            return
        self._sent = {}
        if error.code() in DENIED:
            self.denied = error
        elif error.code() == KafkaError.OFFSET_METADATA_TOO_LARGE:
            self._notes_fit = False  # this broker allows less than the default
        elif error.code() not in _REBALANCING:
            self.problem = f"cannot commit: {error.str()}"

    def _changed(self, states: _States) -> _States:
        """All but what the cluster has confirmed."""
        confirmed = {} if self._awaiting_report else self._sent
        return {p: state for p, state in states.items() if confirmed.get(p) != state}

    def _states(self, partitions: Iterable[Partition]) -> _States:
        states = {}
        for partition in partitions:
            if (position := partition.tracker.position) is not None:
                finished = partition.tracker.finished_beyond()
                note = write_note(partition.topic.identity, position, finished)
                states[partition] = position, note if self._notes_fit else ""
        return states


def _offsets(states: _States) -> list[TopicPartition]:
    return [TopicPartition(*partition.place, *state) for partition, state in states.items()]


def _first_error(answers: Iterable[Any]) -> KafkaError | None:
    return next((answer.error for answer in answers if answer.error), None)
