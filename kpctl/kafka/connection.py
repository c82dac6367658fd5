"""The first contact with a cluster, which is where a wrong address or password shows."""

import math
import re
import sys
import time
from typing import NamedTuple

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import AdminClient, ClusterMetadata

from kpctl.errors import ClusterError
from kpctl.kafka.cluster import Cluster
from kpctl.units import format_duration

# Asking for one topic keeps the answer small on a cluster with thousands.
_ANY_TOPIC = "__consumer_offsets"


class _Cause(NamedTuple):
    pattern: str
    advice: str
    patience: float = 0.0
    """Seconds to go on trying: a broker that is restarting hangs up in the same way."""


_CAUSES = (
    _Cause("not valid in current SASL state", "this port takes no SASL: check security.protocol"),
    _Cause("Unsupported SASL mechanism", "the broker does not offer this sasl.mechanism"),
    _Cause("Failed to acquire SASL", "no OAuth token: check the sasl.oauthbearer settings"),
    _Cause("SASL auth|SaslAuthenticate", "authentication failed: check the user name and password"),
    _Cause(
        "certificate verify failed",
        "the broker's certificate is not trusted or is for another host name:"
        " check ssl.ca.location and the address",
    ),
    _Cause(
        "alert (bad cert|cert|unknown ca)",
        "the broker wants a client certificate that it trusts:"
        " check ssl.certificate.location and ssl.key.location",
    ),
    _Cause(
        "(Disconnected|SSL handshake failed).*SSL_HANDSHAKE",
        "the TLS handshake failed: if this port is plaintext, change security.protocol",
        3,
    ),
    _Cause(
        "(Disconnected|Invalid response size).*APIVERSION_QUERY",
        "the port did not answer as Kafka: if it expects TLS, set security.protocol to SSL or"
        " SASL_SSL",
        3,
    ),
    _Cause(
        "Disconnected.*state UP",
        "the broker hung up: if it expects SASL, set security.protocol to SASL_SSL or"
        " SASL_PLAINTEXT",
        3,
    ),
    _Cause("Failed to resolve", "the host name is unknown", 3),
    _Cause("Connection refused", "no broker is listening there", math.inf),
)
_SILENCE = _Cause("", "check the address, the network and the security settings", math.inf)


class _Witness:
    """Hears the client's errors and its log, since it reports a hang-up only in the log."""

    def __init__(self, echo: bool) -> None:
        self._echo = echo
        self._heard: dict[_Cause, str] = {}

    def error(self, error: KafkaError) -> None:
        if error.code() != KafkaError._ALL_BROKERS_DOWN:
            self._hear(error.str())

    def log(self, _level: int, template: str, *parts: str) -> None:
        if self._echo:
            print(template % parts, file=sys.stderr)
        if parts[0] == "FAIL":
            self._hear(parts[-1])

    def verdict(self) -> tuple[_Cause, str]:
        """The most telling failure so far, and the client's words for it."""
        cause = next((cause for cause in _CAUSES if cause in self._heard), _SILENCE)
        return cause, self._heard.get(cause, "")

    def _hear(self, text: str) -> None:
        cause = next((cause for cause in _CAUSES if re.search(cause.pattern, text)), _SILENCE)
        self._heard[cause] = re.sub(r"^(\[thrd:.*?\]: )?(\S+/\w+: )?| \(after \d+ms.*", "", text)


def connect(cluster: Cluster) -> tuple[AdminClient, ClusterMetadata]:
    """Raises `ClusterError` naming the cause, early where waiting cannot help."""
    debug = "debug" in cluster.settings
    witness = _Witness(echo=debug)
    client = cluster.admin_client(
        fixed={"error_cb": witness.error, "logger": witness, "log_level": 7 if debug else 6}
    )
    # Nobody reads this answer. The client drops its bootstrap connection at the first metadata and
    # waits 11 ms before it picks another broker, but it connects to the controller at once.
    client.describe_cluster(request_timeout=cluster.timeout)
    began = time.monotonic()
    wait = min(0.5, cluster.timeout)
    while True:
        try:
            return client, client.list_topics(_ANY_TOPIC, timeout=wait)
        except KafkaException:
            client.poll(0)
        cause, words = witness.verdict()
        left = min(cause.patience, cluster.timeout) - (time.monotonic() - began)
        if left <= 0:
            client.__exit__(None, None, None)
            words = words or f"no answer within {format_duration(cluster.timeout)}"
            raise ClusterError(f"cannot connect to {cluster.bootstrap}: {cause.advice} ({words})")
        wait = min(wait * 2, left + 0.01)
