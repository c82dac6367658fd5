"""Decide what to examine, and gather the findings."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from kpctl.config.resolve import Config
from kpctl.dlq.dialects import Dialects
from kpctl.dlq.discovery import find_queues
from kpctl.doctor.consumer import examine_stream
from kpctl.doctor.findings import Finding, Status
from kpctl.doctor.queue import examine_queue
from kpctl.doctor.topics import TopicChecks
from kpctl.errors import UsageError
from kpctl.kafka.admin import Admin
from kpctl.kafka.reading import Reader
from kpctl.pipeline.settings import Settings
from kpctl.pipeline.topology import Stream, name_streams

# The doctor calls no handler, so it need not import one.
_NO_HANDLER = {"exec": "true", "middleware": [], "unretriable": []}


def diagnose(config: Config, queues: Sequence[str], flags: Mapping[str, Any]) -> list[Finding]:
    """Examines the dead-letter topics `queues`, and the consumer that `flags` describe.

    With neither, it takes the consumer of kpctl.toml, or else every dead-letter topic it can find.
    `flags` are named as in `[consume]`. Raises `ClusterError` when the cluster does not answer.
    """
    consume = config.table("consume") | dict(flags)
    settings = Settings(config, {**flags, **_NO_HANDLER})
    streams = _streams(settings) if flags or (not queues and "topics" in consume) else []
    create = consume.get("create_topics", True)
    dialects = Dialects(None, config.table("dialects"))
    with Admin(config.cluster) as admin, Reader(admin) as reader:
        findings = [Finding(Status.OK, "connection", config.bootstrap, "connected")]
        for stream in streams:
            findings += examine_stream(admin, settings.group, stream, create=create)
        examine = partial(examine_queue, reader, dialects=dialects, read_only=config.read_only)
        if not (queues or streams):
            queues = [found.topic for found in find_queues(admin, dialects)]
        for name in queues:
            findings += examine(name)
        # A service's own account need not be able to replay, so what stops that is a warning.
        for name in sorted({stream.deadletter_topic for stream in streams} - set(queues)):
            if _may_browse(admin, name):
                findings += [_softened(found) for found in examine(name) if found not in findings]
    return list(dict.fromkeys(findings))


def _streams(settings: Settings) -> list[Stream]:
    routes = settings.routes()
    if not settings.group:
        raise UsageError("no group: give -g GROUP, or `group` under [consume] in kpctl.toml")
    return list(name_streams(settings.group, routes).values())


def _may_browse(admin: Admin, name: str) -> bool:
    topic = TopicChecks(admin, name)
    return topic.topic is not None and (topic.operations is None or "Read" in topic.operations)


def _softened(finding: Finding) -> Finding:
    return replace(finding, status=Status.WARNING) if finding.status is Status.PROBLEM else finding
