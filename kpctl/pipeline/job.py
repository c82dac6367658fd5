"""A record on its way through the workers, and what they report about it."""

import threading
from collections import deque
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from msgspec import Struct

from kpctl.message import Message
from kpctl.pipeline.policy import Verdict
from kpctl.record import Record

T = TypeVar("T")


class Feed:
    """Where jobs come from, as far as workers care."""

    def __init__(self, group: str | None, code: int = 0) -> None:
        self.group = group
        self.code = code
        """Names the feed in the breadcrumbs that a crash leaves."""
        self.live = True
        """Cleared when no more calls may start for this feed's jobs."""


FeedT = TypeVar("FeedT", bound=Feed)


class Job(Record, Generic[FeedT]):
    __slots__ = ("feed", "lane", "position")

    lane: Hashable
    """Set by a work queue that keeps an order."""

    def __init__(self, message: Message, position: int, feed: FeedT) -> None:
        self._message = message
        self.position = position
        """The offset in `feed`, which for a retry is not the origin's."""
        self.feed = feed
        self.attempt = 1
        self.group = feed.group

    @property
    def message(self) -> Message:
        return self._message


class Failure(Struct, Generic[FeedT]):
    job: Job[FeedT]
    error: BaseException
    verdict: Verdict
    attempts: int
    """Calls so far that count against the retries."""
    in_place: bool = False
    """The worker keeps the job and calls the handler again itself."""

    def next_job(self) -> Job[FeedT]:
        """A new one, since handlers and hooks may still hold the one that failed."""
        following = Job(self.job.message, self.job.position, self.job.feed)
        following.attempt = self.attempts + 1
        return following


@dataclass
class Results(Generic[FeedT]):
    """Workers append, and one thread takes. A deque needs no lock for that."""

    handled: deque[Job[FeedT]] = field(default_factory=deque)
    failed: deque[Failure[FeedT]] = field(default_factory=deque)
    attention: threading.Event = field(default_factory=threading.Event)
    """Set when the taking thread should not wait any longer."""
    crash: BaseException | None = None
    """A fault in kpctl's own code, on a worker."""


def take_all(queue: deque[T]) -> list[T]:
    """What is in `queue` now, while other threads go on appending."""
    return list(map(deque.popleft, [queue] * len(queue)))
