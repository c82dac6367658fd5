"""kpctl's public API. Names load on first use, so that the command line starts quickly."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kpctl.errors import KpctlError as KpctlError
    from kpctl.kafka.cluster import Cluster as Cluster
    from kpctl.outcomes import BatchFailure as BatchFailure
    from kpctl.outcomes import Fatal as Fatal
    from kpctl.outcomes import Omit as Omit
    from kpctl.outcomes import Retry as Retry
    from kpctl.outcomes import Unretriable as Unretriable
    from kpctl.record import Record as Record

_HOMES = {
    "BatchFailure": "outcomes",
    "Cluster": "kafka.cluster",
    "Fatal": "outcomes",
    "KpctlError": "errors",
    "Omit": "outcomes",
    "Record": "record",
    "Retry": "outcomes",
    "Unretriable": "outcomes",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'kpctl' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"kpctl.{_HOMES[name]}"), name)
    return value
