"""Send metrics to a Prometheus Pushgateway."""

import socket
from functools import partial
from http.client import HTTPException
from urllib.parse import unquote, urlsplit

from prometheus_client import push_to_gateway
from prometheus_client.exposition import basic_auth_handler

from kpctl.telemetry.logs import get_logger
from kpctl.telemetry.metrics import Metrics

_PATIENCE = 5.0


def push(url: str, metrics: Metrics) -> None:
    """A gateway that is away costs a warning, never the consumer."""
    parts = urlsplit(url)
    gateway = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
    user, password = (part and unquote(part) for part in (parts.username, parts.password))
    try:
        push_to_gateway(
            gateway,
            job="kpctl",
            registry=metrics,
            grouping_key={"group": metrics.snapshot().group, "instance": socket.gethostname()},
            timeout=_PATIENCE,
            handler=partial(basic_auth_handler, username=user, password=password),
        )
    except (OSError, HTTPException, ValueError) as error:
        get_logger().warning("cannot push metrics", gateway=gateway, error=str(error))
