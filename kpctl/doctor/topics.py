"""The checks that one topic can be put to."""

import time
from collections.abc import Iterator
from functools import cached_property

from kpctl.doctor.findings import Finding, Status
from kpctl.errors import Denied
from kpctl.kafka.access import may_create, topic_operations
from kpctl.kafka.admin import Admin
from kpctl.pipeline.policy import LONGEST_WAIT
from kpctl.pipeline.topology import HEADER_ROOM
from kpctl.suggest import did_you_mean
from kpctl.text import plural
from kpctl.units import format_duration


def permission(
    resource: str, allowed: set[str] | None, operation: str, purpose: str, severity: Status
) -> Finding:
    """`resource` reads like "topic orders", and `purpose` like "replay"."""
    if allowed is None:
        return Finding(Status.UNKNOWN, "permission", resource, f"{operation} cannot be checked")
    if operation in allowed:
        return Finding(Status.OK, "permission", resource, f"may {operation}, to {purpose}")
    detail = f"may not {operation}, so cannot {purpose}"
    return Finding(severity, "permission", resource, detail, f"grant {operation} on {resource}")


class TopicChecks:
    """`topic` is None when it is missing, or `hidden` from this user."""

    def __init__(self, admin: Admin, name: str) -> None:
        self.admin, self.name = admin, name
        self._subject = f"topic {name}"
        try:
            self.topic, self.hidden = admin.find(name), False
        except Denied:
            self.topic, self.hidden = None, True

    @cached_property
    def config(self) -> dict[str, str] | None:
        return self.admin.config(self.name) if self.topic else None

    @cached_property
    def operations(self) -> set[str] | None:
        return set() if self.hidden else topic_operations(self.admin, self.name)

    def finding(self, status: Status, check: str, detail: str, fix: str | None = None) -> Finding:
        return Finding(status, check, self._subject, detail, fix)

    def exists(self, severity: Status = Status.PROBLEM) -> Iterator[Finding]:
        if self.topic:
            yield self.finding(Status.OK, "topic", plural(self.topic.partitions, "partition"))
        elif not self.hidden:
            hint = did_you_mean(self.name, self.admin.topics())
            yield self.finding(severity, "topic", "does not exist", f"create it{hint}")

    def exists_or_can_be_made(self, severity: Status = Status.PROBLEM) -> Iterator[Finding]:
        if self.topic or self.hidden:
            yield from self.exists()
        elif (allowed := may_create(self.admin, self.name)) is None:
            yield self.finding(Status.UNKNOWN, "topic", "does not exist, and may not be creatable")
        elif allowed:
            yield self.finding(Status.OK, "topic", "will be created when it is needed")
        else:
            fix = f"create it, or grant Create on {self._subject}"
            yield self.finding(severity, "topic", "does not exist and cannot be created", fix)

    def allows(
        self, operation: str, purpose: str, severity: Status = Status.PROBLEM
    ) -> Iterator[Finding]:
        if self.topic or self.hidden:
            yield permission(self._subject, self.operations, operation, purpose, severity)

    def shows_settings(self) -> Iterator[Finding]:
        if self.topic and self.config is None:
            detail = "its compaction, retention and size limit cannot be read"
            fix = f"grant DescribeConfigs on {self._subject}"
            yield self.finding(Status.UNKNOWN, "settings", detail, fix)

    def is_not_compacted(self) -> Iterator[Finding]:
        if self.config and "compact" in self.config.get("cleanup.policy", ""):
            detail = "is compacted, so a record would erase earlier ones with its key"
            yield self.finding(Status.PROBLEM, "compaction", detail, "set cleanup.policy=delete")
        elif self.config:
            yield self.finding(Status.OK, "compaction", "is not compacted")

    def keeps_dead_letters(self) -> Iterator[Finding]:
        if not self.config:
            return
        if (kept := self._number("retention.ms") / 1000) >= 0:
            detail = f"deletes dead letters after {format_duration(kept)}, open or not"
            yield self.finding(Status.WARNING, "retention", detail, "set retention.ms=-1")
        else:
            yield self.finding(Status.OK, "retention", "dead letters never expire")
        yield from self._has_no_size_cap()

    def outlasts(self, wait: float) -> Iterator[Finding]:
        """`wait` is the longest retry in seconds. Jitter can double it."""
        if not self.config:
            return
        kept = self._number("retention.ms") / 1000
        span = "for ever" if kept < 0 else format_duration(kept)
        detail = f"keeps records {span}, and the longest retry waits {format_duration(wait)}"
        if 0 <= kept <= 2 * wait:
            fix = f"set retention.ms={(2 * wait + LONGEST_WAIT) * 1000:.0f}"
            yield self.finding(Status.PROBLEM, "retention", detail, fix)
        else:
            yield self.finding(Status.OK, "retention", detail)
        yield from self._has_no_size_cap()

    def has_room_for(self, source: "TopicChecks") -> Iterator[Finding]:
        if not (self.config and source.config):
            return
        limit, largest = (topic._number("max.message.bytes") for topic in (self, source))
        detail = f"takes {limit:,} bytes a record, and {source.name} takes {largest:,}"
        if limit >= largest + HEADER_ROOM:
            yield self.finding(Status.OK, "size", detail)
            return
        fix = f"set max.message.bytes={largest + HEADER_ROOM}"
        if limit < largest:
            yield self.finding(Status.PROBLEM, "size", detail, fix)
        else:
            yield self.finding(Status.WARNING, "size", f"{detail}: no room for headers", fix)

    def has_no_hanging_transaction(self) -> Iterator[Finding]:
        if not self.topic:
            return
        ends = self.admin.offsets(self.topic, "end")
        deadline = time.monotonic() + self.admin.cluster.timeout
        while True:
            stable = self.admin.offsets(self.topic, "stable")
            if not (held := [f"{n}:{at}" for n, at in stable.items() if at < ends[n]]):
                yield self.finding(Status.OK, "transactions", "none is left open")
                return
            if time.monotonic() > deadline:
                break
            time.sleep(0.1)
        detail = f"a transaction stays open at {', '.join(held)}, and holds up every reader"
        fix = "wait for its producer, or abort it with kafka-transactions.sh"
        yield self.finding(Status.PROBLEM, "transactions", detail, fix)

    def _has_no_size_cap(self) -> Iterator[Finding]:
        if (cap := self._number("retention.bytes")) >= 0:
            detail = f"deletes its oldest records past {cap:,} bytes a partition"
            yield self.finding(Status.WARNING, "retention", detail, "set retention.bytes=-1")

    def _number(self, setting: str) -> int:
        return int((self.config or {}).get(setting) or -1)
