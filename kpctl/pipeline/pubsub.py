"""Run a handler over a Google Pub/Sub subscription."""

import re
import time
from contextlib import ExitStack, closing
from dataclasses import asdict, replace
from typing import TYPE_CHECKING

from kpctl.errors import MissingTopic, UsageError
from kpctl.headers import DEFAULT_DEADLETTER_TOPIC
from kpctl.kafka.admin import Admin, Topic
from kpctl.kafka.cluster import Cluster
from kpctl.pipeline.breadcrumbs import unrecorded
from kpctl.pipeline.offsets import OffsetTracker
from kpctl.pipeline.options import Options, Until
from kpctl.pipeline.partition import Partition
from kpctl.pipeline.retries import RetryHeap
from kpctl.pipeline.route import Route
from kpctl.pipeline.runner import Runner
from kpctl.pipeline.topology import Stream, Topology, check_destination, config_like, fill_name
from kpctl.pipeline.winding import WindDown
from kpctl.pipeline.workforce import workforce
from kpctl.telemetry.logs import get_logger
from kpctl.telemetry.snapshot import Counts, Snapshot, TopicSnapshot
from kpctl.telemetry.telemetry import Instruments
from kpctl.units import Duration, to_seconds

if TYPE_CHECKING:
    from kpctl.pipeline.pubsub_loop import PoolLoop

_SUBSCRIPTION = re.compile(r"projects/[\w.:-]+/subscriptions/([\w.~+%-]+)", re.ASCII)
_LARGEST_MESSAGE = 10_500_000  # the service's limit on data, and room for attributes


class Pool(Runner):
    """Workers that ack what the handler finishes and nack what it fails.

    The route's topic is `projects/P/subscriptions/S`. Unretriable messages go to its
    `deadletter_topic` on `cluster` when both are given. Others are nacked for as long as they
    fail, or with `limit_retries` until the policy's retries are used up.

    Making one opens no connection, and raises `UsageError` for settings that cannot work.
    """

    def __init__(
        self,
        route: Route,
        *,
        cluster: Cluster | str | None = None,
        limit_retries: bool = False,
        options: Options | None = None,
        timeout: Duration = 10.0,
    ) -> None:
        self._timeout = to_seconds(timeout)
        super().__init__(options or Options(), self._timeout)
        path = " ".join(route.topic_names)
        if not (match := _SUBSCRIPTION.fullmatch(path)):
            raise UsageError(f"{path!r} is not a subscription: write projects/P/subscriptions/S")
        self._name = match[1]
        self._cluster = Cluster(cluster) if isinstance(cluster, str) else cluster
        if (route.deadletter_topic == DEFAULT_DEADLETTER_TOPIC) != (cluster is None):
            raise UsageError("a pool's dead letters need both a deadletter_topic and a cluster")
        if not limit_retries:
            route = replace(route, policy=replace(route.policy, retries="forever"))
        elif not cluster and route.policy.retries != "forever":
            raise UsageError("--retries needs --deadletter-topic: a pool never drops a message")
        if self.options.park:
            raise UsageError("--park does not apply to a subscription")
        dead = route.deadletter_topic
        dead = fill_name(dead, self._name, self._name, "--deadletter-topic") if cluster else ""
        self._stream = Stream(path, "", dead, route)
        self._counts[path] = Counts()
        self._loop: PoolLoop | None = None
        self._made = time.monotonic()

    def snapshot(self) -> Snapshot:
        loop, path = self._loop, self._stream.topic
        topic = TopicSnapshot(
            replace(self._counts[path]),
            in_flight=len(loop.feed.tracker) if loop else 0,
            record_timestamp=loop.feed.newest_timestamp if loop else None,
        )
        return Snapshot(
            group=self._name,
            topics={path: topic},
            ready=loop is not None and not self._gate.closed,
            paused=self._paused_by,
            last_tick=loop.last_tick if loop else time.monotonic(),
            last_record=loop.settlement.last_record if loop else self._made,
            problem=loop.problem if loop else None,
        )

    @property
    def _is_connecting(self) -> bool:
        return self._loop is None

    def _work(self, until: Until) -> None:
        route = self._stream.route
        with ExitStack() as stack:
            telemetry = self.options.telemetry.running(self.snapshot, "gcp_pubsub")
            self._loop = self._assemble(stack, until, stack.enter_context(telemetry))
            get_logger().info(
                "consuming",
                subscription=self._stream.topic,
                **route.policy.describe(),
                deadletter_topic=self._stream.deadletter_topic or None,
                concurrency=route.concurrency,
                order=route.order,
            )
            self._loop.run()
        get_logger().info("stopped", **asdict(self.summary))

    def _assemble(self, stack: ExitStack, until: Until, instruments: Instruments) -> "PoolLoop":
        # These import Google's client, which is slow, and which a supervisor never needs.
        from kpctl.pipeline.pubsub_loop import PoolLoop
        from kpctl.pipeline.pubsub_settlement import PoolSettlement
        from kpctl.pipeline.pubsub_subscription import Subscription

        options, gate, path = self.options, self._gate, self._stream.topic
        subscription = stack.enter_context(closing(Subscription(path, self._timeout)))
        topology = self._topology()
        source, streams = Topic(path, 1, None), topology.streams
        feed = Partition(source, 0, streams, OffsetTracker(), group=self._name, code=0)
        force = stack.enter_context(
            workforce([self._stream.route], options, gate, instruments.middleware, unrecorded())
        )
        results = force.results
        subscription.wake = results.attention.set
        shared = (topology, self._counts, results, options.hooks, force.announcer, instruments)
        settlement = PoolSettlement(subscription, feed, self._cluster, *shared)
        stack.callback(settlement.close)
        patience = to_seconds(options.drain_timeout)
        return PoolLoop(
            subscription=subscription,
            settlement=settlement,
            feed=feed,
            queue=force.crews[0].queue,
            wind_down=WindDown(
                force.crews, RetryHeap(), settlement, results.attention, self._aborted, patience
            ),
            gate=gate,
            until=until,
        )

    def _topology(self) -> Topology:
        streams, name = {self._stream.topic: self._stream}, self._stream.deadletter_topic
        if not self._cluster:
            return Topology(streams, {}, [], 0)
        with Admin(self._cluster) as admin:
            if not (topic := admin.find(name)):
                if not self.options.create_topics:
                    raise MissingTopic(f"create {name}, or leave out --no-create-topics")
                source = {"max.message.bytes": str(_LARGEST_MESSAGE)}
                topic = admin.create(name, 1, config_like([source], for_retries=False))
            return Topology(streams, {name: topic}, [], check_destination(admin, name))
