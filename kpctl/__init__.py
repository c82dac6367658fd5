"""kpctl's public API. Names load on first use, so that the command line starts quickly."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kpctl.codecs.schemas.schema import Schema as Schema
    from kpctl.dlq.letter import DeadLetter as DeadLetter
    from kpctl.dlq.marks import plan_discard as plan_discard
    from kpctl.dlq.marks import plan_restore as plan_restore
    from kpctl.dlq.marks import run_marks as run_marks
    from kpctl.dlq.purge import plan_purge as plan_purge
    from kpctl.dlq.purge import run_purge as run_purge
    from kpctl.dlq.queue import DeadLetterQueue as DeadLetterQueue
    from kpctl.dlq.replay.options import ReplayOptions as ReplayOptions
    from kpctl.dlq.replay.planning import plan_replay as plan_replay
    from kpctl.dlq.replay.running import run_replay as run_replay
    from kpctl.dlq.selection import Selection as Selection
    from kpctl.errors import KpctlError as KpctlError
    from kpctl.kafka.cluster import Cluster as Cluster
    from kpctl.outcomes import BatchFailure as BatchFailure
    from kpctl.outcomes import Fatal as Fatal
    from kpctl.outcomes import Omit as Omit
    from kpctl.outcomes import Retry as Retry
    from kpctl.outcomes import Unretriable as Unretriable
    from kpctl.pipeline.command import Command as Command
    from kpctl.pipeline.consumer import Consumer as Consumer
    from kpctl.pipeline.hooks import Hooks as Hooks
    from kpctl.pipeline.options import Options as Options
    from kpctl.pipeline.policy import Policy as Policy
    from kpctl.pipeline.processes import Processes as Processes
    from kpctl.pipeline.pubsub import Pool as Pool
    from kpctl.pipeline.route import Route as Route
    from kpctl.pipeline.runner import Summary as Summary
    from kpctl.producer import Producer as Producer
    from kpctl.record import Record as Record
    from kpctl.telemetry.propagation import trace_from_headers as trace_from_headers
    from kpctl.telemetry.propagation import trace_from_json as trace_from_json
    from kpctl.telemetry.propagation import trace_to_headers as trace_to_headers
    from kpctl.telemetry.propagation import trace_to_json as trace_to_json
    from kpctl.telemetry.telemetry import Telemetry as Telemetry

_HOMES = {
    "BatchFailure": "outcomes",
    "Cluster": "kafka.cluster",
    "DeadLetter": "dlq.letter",
    "DeadLetterQueue": "dlq.queue",
    "Fatal": "outcomes",
    "KpctlError": "errors",
    "Omit": "outcomes",
    "Producer": "producer",
    "Consumer": "pipeline.consumer",
    "Route": "pipeline.route",
    "Pool": "pipeline.pubsub",
    "Processes": "pipeline.processes",
    "Policy": "pipeline.policy",
    "Options": "pipeline.options",
    "Hooks": "pipeline.hooks",
    "Command": "pipeline.command",
    "Summary": "pipeline.runner",
    "Record": "record",
    "ReplayOptions": "dlq.replay.options",
    "Retry": "outcomes",
    "Schema": "codecs.schemas.schema",
    "Selection": "dlq.selection",
    "Telemetry": "telemetry.telemetry",
    "Unretriable": "outcomes",
    "plan_discard": "dlq.marks",
    "plan_purge": "dlq.purge",
    "plan_replay": "dlq.replay.planning",
    "plan_restore": "dlq.marks",
    "run_marks": "dlq.marks",
    "run_purge": "dlq.purge",
    "run_replay": "dlq.replay.running",
    "trace_from_headers": "telemetry.propagation",
    "trace_from_json": "telemetry.propagation",
    "trace_to_headers": "telemetry.propagation",
    "trace_to_json": "telemetry.propagation",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'kpctl' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"kpctl.{_HOMES[name]}"), name)
    return value
