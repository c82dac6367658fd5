"""What to measure and where to show it. Each library loads only when its feature is on."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from kpctl.errors import UsageError
from kpctl.headers import Header
from kpctl.record import Record
from kpctl.sends import send_observers
from kpctl.telemetry.background import repeating
from kpctl.telemetry.health import why_not_ready, why_unhealthy
from kpctl.telemetry.snapshot import Snapshot
from kpctl.telemetry.timings import Handler, Stopwatch, Timings
from kpctl.units import Duration, to_seconds

if TYPE_CHECKING:
    from prometheus_client import Metric

Address = int | str
"""A port on loopback, or `HOST:PORT`."""


@dataclass
class Instruments:
    """What a running consumer applies. With everything off there is nothing to apply."""

    middleware: list[Callable[[Handler], Handler]] = field(default_factory=list)
    """The first is outermost."""
    on_send: Callable[[str, float, bool], None] | None = None
    forward_headers: Callable[[Record, Sequence[Header]], list[Header]] | None = None


@dataclass(frozen=True, kw_only=True)
class Telemetry:
    """Settings only: nothing listens until a consumer runs. Raises `UsageError` for a bad one."""

    metrics: Address | None = None
    """Serves /metrics, /healthz and /readyz."""
    health: Address | None = None
    """Serves only /healthz and /readyz."""
    stale_after: Duration | None = None
    """/healthz fails while no record has finished for this long."""
    push_gateway: str | None = field(default=None, repr=False)
    push_interval: Duration = 15.0
    tracing: bool = False
    """Spans go to the application's tracer provider, or else where OTEL_* variables say."""

    def __post_init__(self) -> None:
        listeners = self._listeners()
        if self.stale_after is not None and not listeners:
            raise UsageError("--stale-after needs an endpoint to fail: add --health PORT")
        for flag, value in (
            ("stale-after", self.stale_after),
            ("push-interval", self.push_interval),
        ):
            if value is not None and not to_seconds(value):
                raise UsageError(f"--{flag} must be longer than 0")
        if self.push_gateway is not None:
            _gateway_url(self.push_gateway)
        if not isinstance(self.tracing, bool):
            raise UsageError(f"tracing must be true or false, not {self.tracing!r}")

    @property
    def measuring(self) -> bool:
        return self.metrics is not None or self.push_gateway is not None

    @contextmanager
    def running(
        self, snapshot: Callable[[], Snapshot], system: str = "kafka"
    ) -> Iterator[Instruments]:
        """Listens and pushes while the block runs. `snapshot` is called from other threads."""
        instruments, stopwatch = Instruments(), Stopwatch()
        with ExitStack() as stack:
            if self.tracing:
                from kpctl.telemetry.exporting import exporting
                from kpctl.telemetry.tracing import Tracing, forward_headers

                stack.enter_context(exporting())
                instruments.middleware.append(Tracing(system).middleware)
                instruments.forward_headers = forward_headers
            if self.measuring:
                instruments.middleware.append(stopwatch.middleware)
                instruments.on_send = stopwatch.on_send
                send_observers.append(stopwatch.on_send)
                stack.callback(send_observers.remove, stopwatch.on_send)
            stack.enter_context(self.publishing(snapshot, stopwatch.read))
            yield instruments

    @contextmanager
    def publishing(
        self,
        snapshot: Callable[[], Snapshot],
        timings: Callable[[], Timings],
        others: Callable[[], "Sequence[Metric]"] | None = None,
    ) -> Iterator[None]:
        """The listeners and the pusher alone. `others` stands in for this process's registry."""
        with ExitStack() as stack:
            scraping: dict[str, Any] = {}
            if self.measuring:
                from prometheus_client import REGISTRY, make_wsgi_app

                from kpctl.telemetry.metrics import Metrics
                from kpctl.telemetry.push import push

                metrics = Metrics(snapshot, timings, others or REGISTRY.collect)
                scraping["/metrics"] = make_wsgi_app(metrics)
            for (host, port), scraped in self._listeners().items():
                from kpctl.telemetry.server import listening

                routes = self._probes(snapshot) | (scraping if scraped else {})
                stack.enter_context(listening(host, port, routes))
            if self.push_gateway is not None:
                url, interval = _gateway_url(self.push_gateway), to_seconds(self.push_interval)
                stack.enter_context(repeating(lambda: push(url, metrics), interval, "push"))
            yield

    def _listeners(self) -> dict[tuple[str, int], bool]:
        """Each address, and whether it serves metrics."""
        wanted = ((self.health, False), (self.metrics, True))
        return {_host_and_port(at): scraped for at, scraped in wanted if at is not None}

    def _probes(self, snapshot: Callable[[], Snapshot]) -> dict[str, Any]:
        from kpctl.telemetry.server import probe

        stale_after = None if self.stale_after is None else to_seconds(self.stale_after)
        return {
            "/healthz": probe(lambda: why_unhealthy(snapshot(), time.monotonic(), stale_after)),
            "/readyz": probe(lambda: why_not_ready(snapshot(), time.monotonic())),
        }


def _host_and_port(address: Address) -> tuple[str, int]:
    host, _, port = str(address).strip().rpartition(":")
    if "/" in host or not (port.isdecimal() and len(port) <= 5 and int(port) < 65536):
        raise UsageError(f"{address!r} is not an address to listen on: write PORT or HOST:PORT")
    return host.strip("[]") or "127.0.0.1", int(port)


def _gateway_url(gateway: str) -> str:
    url = gateway if "://" in str(gateway) else f"http://{gateway}"
    try:
        parts = urlsplit(url)
        if (
            url.isascii()
            and parts.scheme in ("http", "https")
            and parts.hostname
            and parts.port != 0
        ):
            return url
    except ValueError:
        pass
    # The value is left out of the message, since it can hold a password.
    raise UsageError("--push-gateway takes a URL such as http://localhost:9091")
