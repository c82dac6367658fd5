"""kpctl's public API. Names load on first use, so that the command line starts quickly."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kpctl.dlq.letter import DeadLetter as DeadLetter
    from kpctl.dlq.queue import DeadLetterQueue as DeadLetterQueue
    from kpctl.dlq.selection import Selection as Selection
    from kpctl.errors import KpctlError as KpctlError
    from kpctl.kafka.cluster import Cluster as Cluster
    from kpctl.outcomes import BatchFailure as BatchFailure
    from kpctl.outcomes import Fatal as Fatal
    from kpctl.outcomes import Omit as Omit
    from kpctl.outcomes import Retry as Retry
    from kpctl.outcomes import Unretriable as Unretriable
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
    "Record": "record",
    "Retry": "outcomes",
    "Telemetry": "telemetry.telemetry",
    "Selection": "dlq.selection",
    "Unretriable": "outcomes",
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
