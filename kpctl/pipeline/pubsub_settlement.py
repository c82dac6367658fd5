"""Turn Pub/Sub messages into jobs, and their outcomes into acks and nacks."""

import hashlib
import time
from collections import OrderedDict
from collections.abc import Sequence
from itertools import count
from typing import Any

from kpctl.garbage import Sweeper
from kpctl.headers import Origin, read_number
from kpctl.message import StoredMessage
from kpctl.pipeline.job import Failure, Job
from kpctl.pipeline.partition import Partition
from kpctl.pipeline.policy import Policy, Verdict
from kpctl.pipeline.pubsub_subscription import Subscription
from kpctl.pipeline.settlement import Settlement

_REMEMBERED = 100_000
_REFUSAL_BACKOFF = Policy()
"""For a message that no attempt can help, whatever the route's own backoff."""


class PoolSettlement(Settlement):
    """A finished job is acked. A failed one is nacked, unless it is to be dead-lettered."""

    def __init__(self, subscription: Subscription, feed: Partition, *settlement: Any) -> None:
        super().__init__(*settlement)
        self.last_due = 0.0
        """`time.monotonic()` by which every message that is to be retried has come back."""
        self.refused = 0
        """Nacks of unretriable messages that nothing will take off the subscription."""
        self._subscription, self._feed = subscription, feed
        self._positions = count()
        self._sweeper = Sweeper()
        self._deliveries: dict[int, Any] = {}
        # The service counts deliveries only on a subscription with a dead-letter policy.
        self._attempts: OrderedDict[int, int] = OrderedDict()

    def admit(self, deliveries: Sequence[Any]) -> list[Job[Partition]]:
        jobs = []
        for delivery in deliveries:
            message = _as_record(delivery.message, self._subscription.path)
            job = Job(message, next(self._positions), self._feed)
            job.attempt = delivery.delivery_attempt or self._attempts.pop(job.offset, 0) + 1
            self._deliveries[job.position] = delivery
            jobs.append(job)
        positions, sizes = [job.position for job in jobs], [len(job.value or b"") for job in jobs]
        self._feed.tracker.deliver(positions, sizes)
        self._sweeper.saw(sum(sizes))
        self._feed.newest_timestamp = jobs[-1].timestamp
        return jobs

    def _finish(self, jobs: Sequence[Job[Partition]]) -> None:
        super()._finish(jobs)
        for job in jobs:
            self._subscription.ack(self._deliveries.pop(job.position).ack_id)

    def _send_on(self, failures: list[Failure[Partition]]) -> None:
        if failures[0].verdict.delay is None and self._feed.stream.deadletter_topic in self._topics:
            super()._send_on(failures)
            return
        for failure in failures:
            self._nack(failure)
        self._count_retries(failures)

    def _nack(self, failure: Failure[Partition]) -> None:
        job, delay = failure.job, failure.verdict.delay
        delivery = self._deliveries.pop(job.position)
        if delay is None:
            delay = _REFUSAL_BACKOFF.delay(job.attempt)
            self.refused += not delivery.delivery_attempt
        else:
            self.last_due = max(self.last_due, time.monotonic() + delay)
        self._subscription.nack(delivery.ack_id, delay)
        self._feed.tracker.finish([job.position])
        self._attempts[job.offset] = failure.attempts
        if len(self._attempts) > _REMEMBERED:
            self._attempts.popitem(last=False)

    def _outcome(self, verdict: Verdict) -> str:
        outcome = super()._outcome(verdict)
        is_nowhere_to_go = self._feed.stream.deadletter_topic not in self._topics
        return "nack" if outcome == "dead letter" and is_nowhere_to_go else outcome


def _as_record(message: Any, path: str) -> StoredMessage:
    """The message's id stands as its offset, so that two messages are never taken for twins."""
    name = message.message_id.encode()
    if (offset := read_number(name)) is None:
        offset = int.from_bytes(hashlib.sha256(name).digest()[:8]) >> 1
    return StoredMessage(
        message.ordering_key.encode() or None,
        message.data,
        [(key, value.encode()) for key, value in sorted(message.attributes.items())],
        Origin(path, 0, offset, message.publish_time.ToMilliseconds()),
    )
