"""Could this user run a consumer without stalling or losing a failed record?"""

from collections.abc import Iterator
from dataclasses import replace

from kpctl.doctor.findings import Finding, Status
from kpctl.doctor.topics import TopicChecks, permission
from kpctl.kafka.access import group_operations
from kpctl.kafka.admin import Admin
from kpctl.pipeline.policy import LONGEST_WAIT, Policy
from kpctl.pipeline.topology import Stream

_MOST_ATTEMPTS = 1000


def examine_stream(admin: Admin, group: str, stream: Stream, *, create: bool) -> Iterator[Finding]:
    """`create` tells whether the consumer would make its missing topics."""
    allowed = group_operations(admin, group)
    yield permission(f"group {group}", allowed, "Read", "consume", Status.PROBLEM)
    main = TopicChecks(admin, stream.topic)
    yield from main.exists()
    yield from main.allows("Read", "consume")
    yield from main.shows_settings()
    yield from main.has_no_hanging_transaction()

    def takes_forwards(topic: TopicChecks, purpose: str) -> Iterator[Finding]:
        yield from topic.exists_or_can_be_made() if create else topic.exists()
        yield from topic.allows("Write", purpose)
        yield from topic.shows_settings()
        yield from topic.is_not_compacted()
        yield from topic.has_room_for(main)

    policy = stream.route.policy
    if policy.retry_mode == "topic":
        retry = TopicChecks(admin, stream.retry_topic)
        yield from takes_forwards(retry, "retry")
        yield from retry.allows("Read", "retry")
        yield from retry.outlasts(_longest_wait(policy))
    dead = TopicChecks(admin, stream.deadletter_topic)
    yield from takes_forwards(dead, "dead-letter")
    yield from dead.keeps_dead_letters()


def _longest_wait(policy: Policy) -> float:
    last = _MOST_ATTEMPTS if policy.retries == "forever" else min(policy.retries, _MOST_ATTEMPTS)
    waits = map(replace(policy, jitter=0).delay, range(1, last + 1))
    return min(max(waits, default=0), LONGEST_WAIT)
