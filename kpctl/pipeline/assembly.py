"""Connect to the cluster and put an engine together."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager

from kpctl.kafka.admin import Admin
from kpctl.kafka.cluster import Cluster
from kpctl.kafka.groups import committed_offsets
from kpctl.pipeline.backpressure import Backpressure
from kpctl.pipeline.breadcrumbs import breadcrumbs
from kpctl.pipeline.commits import Committer
from kpctl.pipeline.engine import Engine
from kpctl.pipeline.fetching import Fetcher
from kpctl.pipeline.gate import Gate
from kpctl.pipeline.intake import Intake
from kpctl.pipeline.lookout import Lookout
from kpctl.pipeline.membership import Membership
from kpctl.pipeline.options import Options, Until
from kpctl.pipeline.pacing import Pacing
from kpctl.pipeline.route import Route
from kpctl.pipeline.settlement import Settlement
from kpctl.pipeline.topology import name_streams, prepare_topics
from kpctl.pipeline.winding import WindDown
from kpctl.pipeline.workforce import workforce
from kpctl.telemetry.snapshot import Counts
from kpctl.telemetry.telemetry import Instruments
from kpctl.units import to_seconds

_DEFAULTS = {
    "queued.max.messages.kbytes": 32_768,
    "queued.min.messages": 50_000,
    "heartbeat.interval.ms": 1000,  # a new member waits this long for the others to notice it
    # The broker's default can give one member every main partition and another every retry one.
    "group.remote.assignor": "range",
}


@contextmanager
def assemble(
    cluster: Cluster,
    group: str,
    routes: Sequence[Route],
    options: Options,
    until: Until,
    *,
    gate: Gate,
    aborted: threading.Event,
    counts: dict[str, Counts],
    instruments: Instruments,
) -> Iterator[Engine]:
    """Everything that can be refused is refused here, before the group is joined."""
    with ExitStack() as stack:
        admin = stack.enter_context(Admin(cluster))
        topology = prepare_topics(admin, name_streams(group, routes), create=options.create_topics)
        # Asked in any case, since it is also how a denied group shows before the join.
        new_to_group = [
            name
            for name in topology.streams
            if not committed_offsets(admin, group, topology.topics[name])
        ]
        lookout = stack.enter_context(closing(Lookout(admin, group, topology, until.drained)))
        committer = Committer(lookout.saw_commit)
        fixed = {
            "group.id": group,
            "auto.offset.reset": "earliest",
            "enable.partition.eof": True,  # how a commit moves over a last transaction marker
            "on_commit": committer.report,
        }
        consumer = stack.enter_context(closing(cluster.consumer(defaults=_DEFAULTS, fixed=fixed)))

        commit_interval = to_seconds(options.commit_interval)
        pacing = Pacing(gate, commit_each=not commit_interval, once=until.once)
        workers = sum(route.concurrency for route in routes)
        name = f"{cluster.bootstrap} {group}"
        crumbs = stack.enter_context(breadcrumbs(name, topology.consumed, workers))
        after_run = pacing.after_run if pacing.is_needed else None
        force = stack.enter_context(
            workforce(routes, options, gate, instruments.middleware, crumbs, after_run)
        )
        results = force.results
        queues = {
            topic: crew.queue
            for route, crew in zip(routes, force.crews, strict=True)
            for topic in route.topic_names
        }
        settlement = Settlement(
            cluster, topology, counts, results, options.hooks, force.announcer, instruments
        )
        stack.callback(settlement.close)
        intake = Intake(group, queues, results, options.parked(), until.max_records, settlement.log)
        drain_timeout = to_seconds(options.drain_timeout)
        wind_down = WindDown(
            force.crews, intake.retries, settlement, results.attention, aborted, drain_timeout
        )
        from_latest = new_to_group if options.start_from == "latest" else []
        membership = Membership(
            consumer, group, topology, committer, wind_down, from_latest, admin, gate
        )
        backpressure = Backpressure(max(2 * (route.batch_size or 0) for route in routes) or 1)
        yield Engine(
            consumer=consumer,
            membership=membership,
            fetcher=Fetcher(consumer, membership, intake, backpressure, lookout.check_topics_soon),
            intake=intake,
            settlement=settlement,
            committer=committer,
            lookout=lookout,
            wind_down=wind_down,
            pacing=pacing,
            gate=gate,
            until=until,
            commit_interval=commit_interval,
        )
