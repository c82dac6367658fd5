"""The pipeline's public face."""

import time
from dataclasses import asdict, replace

from kpctl.errors import UsageError
from kpctl.kafka.cluster import Cluster
from kpctl.pipeline.assembly import assemble
from kpctl.pipeline.command import Command
from kpctl.pipeline.engine import Engine
from kpctl.pipeline.options import Options, Until
from kpctl.pipeline.route import Route
from kpctl.pipeline.runner import Runner
from kpctl.pipeline.topology import Stream, name_streams
from kpctl.telemetry.logs import get_logger
from kpctl.telemetry.snapshot import Counts, Snapshot, TopicSnapshot
from kpctl.telemetry.telemetry import Telemetry


class Consumer(Runner):
    """A member of `group` that calls each route's handler, retries and dead-letters.

    Making one opens no connection, and raises `UsageError` for settings that cannot work.
    """

    def __init__(
        self, cluster: Cluster | str, group: str, *routes: Route, options: Options | None = None
    ) -> None:
        self._cluster = cluster if isinstance(cluster, Cluster) else Cluster(cluster or "")
        if not group or not group.strip():
            raise UsageError("no consumer group: give -g GROUP")
        if not group.isprintable():
            raise UsageError(f"{group!r} cannot be a group's name: it is not printable text")
        if not routes:
            raise UsageError("no handler: give a Route")
        super().__init__(options or Options(), self._cluster.timeout)
        self._group, self._routes = group, routes
        self._streams = name_streams(group, routes)
        for topic, _, _ in self.options.parked():
            if not any(topic in (s.topic, s.retry_topic) for s in self._streams.values()):
                raise UsageError(f"--park names {topic}, which this consumer does not read")
        self._counts.update({topic: Counts() for topic in self._streams})
        self._engine: Engine | None = None
        self._made = time.monotonic()

    def snapshot(self) -> Snapshot:
        engine = self._engine
        return Snapshot(
            group=self._group,
            topics={topic: self._topic_snapshot(topic) for topic in self._streams},
            ready=engine is not None and engine.membership.joined and not self._gate.closed,
            paused=self._paused_by,
            last_tick=engine.last_tick if engine else time.monotonic(),
            last_record=engine.settlement.last_record if engine else self._made,
            problem=engine.problem if engine else None,
        )

    def become_member(self, telemetry: Telemetry, members: int) -> None:
        if members > 1 and "group.instance.id" in self._cluster.settings:
            raise UsageError("members with one group.instance.id evict each other: leave it out")
        super().become_member(telemetry, members)

    @property
    def _is_connecting(self) -> bool:
        return self._engine is None

    def _work(self, until: Until) -> None:
        routes = self._routes
        if until.once:
            routes = tuple(replace(route, concurrency=1) for route in routes)
        with (
            self.options.telemetry.running(self.snapshot) as instruments,
            assemble(
                self._cluster,
                self._group,
                routes,
                self.options,
                until,
                gate=self._gate,
                aborted=self._aborted,
                counts=self._counts,
                instruments=instruments,
            ) as self._engine,
        ):
            for stream in self._streams.values():
                self._log_policy(stream)
            self._engine.run()
        get_logger().info("stopped", **asdict(self.summary))

    def _topic_snapshot(self, topic: str) -> TopicSnapshot:
        assigned = list(self._engine.membership.partitions.values()) if self._engine else []
        own = [partition for partition in assigned if partition.stream.topic == topic]
        lags = [lag for p in own if not p.is_retry and (lag := p.lag) is not None]
        waiting = sum(partition.retries_waiting for partition in own)
        return TopicSnapshot(
            replace(self._counts[topic]),
            lag=sum(lags) if lags else None,
            in_flight=max(sum(len(partition.tracker) for partition in own) - waiting, 0),
            retries_waiting=waiting,
            record_timestamp=max(filter(None, (p.newest_timestamp for p in own)), default=None),
        )

    def _log_policy(self, stream: Stream) -> None:
        route = stream.route
        get_logger().info(
            "consuming",
            group=self._group,
            topic=stream.topic,
            # A command's text can hold a secret.
            handler="a command"
            if isinstance(route.handler, Command)
            else getattr(route.handler, "__qualname__", type(route.handler).__name__),
            **route.policy.describe(),
            retry_topic=stream.retry_topic,
            deadletter_topic=stream.deadletter_topic,
            concurrency=route.concurrency,
            order=route.order,
        )
