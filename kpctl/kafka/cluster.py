"""How to reach a cluster, and the one place where clients are made."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from confluent_kafka import Consumer, KafkaException, Producer
from confluent_kafka.admin import AdminClient

from kpctl.errors import UsageError
from kpctl.kafka.msk import with_iam
from kpctl.kafka.settings import (
    ADMIN_DEFAULTS,
    CLASSIC_ONLY,
    CONSUMER_DEFAULTS,
    PRODUCER_DEFAULTS,
    refuse_unsafe,
)
from kpctl.kafka.vocabulary import with_usual_names

Client = TypeVar("Client")
Settings = Mapping[str, Any]
_NONE: Settings = {}
_SESSION_TIMEOUT_MS = 45_000  # the client's default
_TOKEN_SOURCES = {"sasl.oauthbearer.method", "enable.sasl.oauthbearer.unsecure.jwt", "oauth_cb"}
_ADDRESS = re.compile(r"(\w+://)?([\w.-]+|\[[\w:.%]+\])?(:(?P<port>[0-9]{1,5}))?")


@dataclass(frozen=True)
class Cluster:
    """A cluster's address and librdkafka settings. Making one opens no connection.

    Each factory takes the `defaults` that the user's settings may change, and the `fixed` ones
    that the job depends on. A setting whose value is None is not sent.
    """

    bootstrap: str
    settings: Settings = field(default_factory=dict, repr=False)
    timeout: float = 10.0
    """Seconds to wait for the cluster to answer."""

    def __post_init__(self) -> None:
        if not self.bootstrap.strip():
            raise UsageError(
                "no broker address: give -b HOST:PORT, set KPCTL_BOOTSTRAP or use a --profile"
            )
        if "@" in self.bootstrap:
            raise UsageError("a broker address takes no login: set sasl.username and sasl.password")
        for address in self.bootstrap.replace(",", " ").split():
            parts = _ADDRESS.fullmatch(address)
            if not parts or int(parts["port"] or 0) > 65_535:
                raise UsageError(f"the broker address {address!r} must be written HOST:PORT")
        refuse_unsafe(self.settings)

    def consumer(self, *, defaults: Settings = _NONE, fixed: Settings = _NONE) -> Consumer:
        poll_limit = str(self.settings.get("max.poll.interval.ms"))
        if poll_limit.isdecimal() and int(poll_limit) < _SESSION_TIMEOUT_MS:
            # Unlike Java's, this client rejects a session that is longer.
            defaults = {**defaults, "session.timeout.ms": poll_limit}
        return self._make(Consumer, {**CONSUMER_DEFAULTS, **defaults}, fixed)

    def reader(self, *, defaults: Settings = _NONE, fixed: Settings = _NONE) -> Consumer:
        """A consumer for `assign()` with explicit offsets. It joins no group, commits nothing."""
        looking = {
            # The client insists on a group. Without access to it, it reports one
            # GROUP_AUTHORIZATION_FAILED event that names no partition, and reads as usual.
            "group.id": "kpctl-reader",
            "group.protocol": "classic",
            **dict.fromkeys(("group.instance.id", "max.poll.interval.ms", *CLASSIC_ONLY)),
            "auto.offset.reset": "error",
            "enable.partition.eof": True,
        }
        return self.consumer(defaults=defaults, fixed={**looking, **fixed})

    def producer(self, *, defaults: Settings = _NONE, fixed: Settings = _NONE) -> Producer:
        return self._make(Producer, {**PRODUCER_DEFAULTS, **defaults}, fixed)

    def admin_client(self, *, fixed: Settings = _NONE) -> AdminClient:
        return self._make(AdminClient, ADMIN_DEFAULTS, fixed)

    def _make(
        self, client: Callable[[dict[str, Any]], Client], defaults: Settings, fixed: Settings
    ) -> Client:
        own = with_usual_names(self.settings)
        if "transactional.id" in fixed:
            # It may not pass the transaction's own timeout, which kpctl keeps short.
            own.pop("message.timeout.ms", None)
        settings = {
            "client.id": "kpctl",
            # Failures arrive as errors, which kpctl words; the client's own log would repeat them.
            # Level 0 still logs a fatal error, so that goes to a queue which nobody reads.
            **({} if "debug" in own else {"log_level": 0, "log.queue": True}),
            **with_usual_names(defaults),
            **own,
            "bootstrap.servers": self.bootstrap,
            "allow.auto.create.topics": False,
            **with_usual_names(fixed),
        }
        new_protocol = str(settings.get("group.protocol")).lower() == "consumer"
        unsent = CLASSIC_ONLY if new_protocol else {"group.remote.assignor"}
        sent = {k: v for k, v in settings.items() if v is not None and k not in unsent}
        if sent.get("sasl.mechanism") == "OAUTHBEARER" and not _TOKEN_SOURCES & sent.keys():
            raise UsageError(
                "OAUTHBEARER needs a token: set sasl.oauthbearer.method=oidc, with the"
                " sasl.oauthbearer settings token.endpoint.url, client.id and client.secret"
            )
        try:
            return client(with_iam(sent))
        except KafkaException as error:
            raise UsageError(f"bad client setting: {_explain(error.args[0].str(), own)}") from None


def _explain(reason: str, settings: Settings) -> str:
    """The client's reason for not starting, or a plainer one."""
    for name, value in settings.items():
        if name.endswith(".location") and name in reason and not Path(value).exists():
            return f"{name} names {value}, which does not exist"
    if "mac verify failure" in reason:
        return "ssl.keystore.password does not open ssl.keystore.location"
    if "GSSAPI" in reason and "sasl.mechanism" not in settings:
        return "set sasl.mechanism to PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 or OAUTHBEARER"
    return reason
