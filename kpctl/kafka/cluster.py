"""How to reach a cluster, and the one place where clients are made."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from confluent_kafka import Consumer, KafkaException, Producer
from confluent_kafka.admin import AdminClient

from kpctl.errors import UsageError
from kpctl.kafka.settings import CONSUMER_DEFAULTS, PRODUCER_DEFAULTS, refuse_unsafe

Client = TypeVar("Client")
Settings = Mapping[str, Any]
_NONE: Settings = {}


@dataclass(frozen=True)
class Cluster:
    """A cluster's address and librdkafka settings. Making one opens no connection.

    Each factory takes the `defaults` that the user's settings may change, and the `fixed` ones
    that the job depends on.
    """

    bootstrap: str
    settings: Settings = field(default_factory=dict, repr=False)
    timeout: float = 10.0
    """Seconds to wait for the cluster to answer."""

    def __post_init__(self) -> None:
        if not self.bootstrap.strip():
            raise UsageError("no broker address: give -b HOST:PORT or set KPCTL_BOOTSTRAP")
        refuse_unsafe(self.settings)

    def consumer(self, *, defaults: Settings = _NONE, fixed: Settings = _NONE) -> Consumer:
        return self._make(Consumer, {**CONSUMER_DEFAULTS, **defaults}, fixed)

    def reader(self, *, defaults: Settings = _NONE, fixed: Settings = _NONE) -> Consumer:
        """A consumer for `assign()` with explicit offsets. It joins no group, commits nothing."""
        looking = {
            "group.id": "kpctl-reader",  # the client insists on one
            "auto.offset.reset": "error",
            "enable.partition.eof": True,
        }
        return self.consumer(defaults=defaults, fixed={**looking, **fixed})

    def producer(self, *, defaults: Settings = _NONE, fixed: Settings = _NONE) -> Producer:
        return self._make(Producer, {**PRODUCER_DEFAULTS, **defaults}, fixed)

    def admin_client(self, *, fixed: Settings = _NONE) -> AdminClient:
        return self._make(AdminClient, {}, fixed)

    def _make(
        self, client: Callable[[dict[str, Any]], Client], defaults: Settings, fixed: Settings
    ) -> Client:
        settings = {
            "client.id": "kpctl",
            # Failures arrive as errors, which kpctl words; the client's own log would repeat them.
            "log_level": 7 if "debug" in self.settings else 0,
            **defaults,
            **self.settings,
            "bootstrap.servers": self.bootstrap,
            "allow.auto.create.topics": False,
            **fixed,
        }
        try:
            return client(settings)
        except KafkaException as error:
            raise UsageError(f"bad client setting: {error.args[0].str()}") from None
