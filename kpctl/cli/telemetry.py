"""The options for logs, metrics, health and traces."""

import os
from dataclasses import asdict, dataclass
from enum import StrEnum
from importlib.util import find_spec
from typing import TYPE_CHECKING, Annotated, Any

import typer

from kpctl.suggest import check_keys

if TYPE_CHECKING:
    from kpctl.config.resolve import Config
    from kpctl.telemetry.telemetry import Telemetry


class LogLevel(StrEnum):
    DEBUG = "debug"
    INFO = "info"
    WARNING = "warning"
    ERROR = "error"


class LogFormat(StrEnum):
    AUTO = "auto"
    TEXT = "text"
    JSON = "json"


def _option(name: str, help: str, metavar: str | None = None) -> Any:
    return typer.Option(name, help=help, metavar=metavar, rich_help_panel="Telemetry")


@dataclass
class TelemetryOptions:
    """Each field is also a key of kpctl.toml's `[telemetry]` table."""

    log_level: Annotated[LogLevel | None, _option("--log-level", "Default: info.")] = None
    log_format: Annotated[
        LogFormat | None, _option("--log-format", "Default: text on a terminal, else JSON.")
    ] = None
    metrics: Annotated[
        str | None,
        _option(
            "--metrics", "Serve /metrics and the probes. Default host: loopback.", "[HOST:]PORT"
        ),
    ] = None
    health: Annotated[
        str | None,
        _option("--health", "Serve only the probes, /healthz and /readyz.", "[HOST:]PORT"),
    ] = None
    stale_after: Annotated[
        str | None,
        _option("--stale-after", "Fail /healthz after so long with no record.", "DURATION"),
    ] = None
    push_gateway: Annotated[
        str | None,
        _option("--push-gateway", "Push metrics to this Pushgateway, at exit too.", "URL"),
    ] = None
    push_interval: Annotated[
        str | None, _option("--push-interval", "Time between pushes. Default: 15s.", "DURATION")
    ] = None
    tracing: Annotated[
        bool | None,
        _option("--tracing/--no-tracing", "Default: on when an OTEL_* variable names an exporter."),
    ] = None

    def checked_table(self, config: "Config") -> dict[str, Any]:
        table = config.table("telemetry")
        check_keys(table, asdict(self), "[telemetry]")
        return table

    def build(self, config: "Config") -> "Telemetry":
        """Also configures this process's logging."""
        from kpctl.telemetry.logs import configure_logging
        from kpctl.telemetry.telemetry import Telemetry

        flags = {name: value for name, value in asdict(self).items() if value is not None}
        given = self.checked_table(config) | flags
        configure_logging(given.pop("log_level", "info"), given.pop("log_format", "auto"))
        if "tracing" not in given:
            given["tracing"] = _environment_asks_for_tracing()
        return Telemetry(**given)


def _environment_asks_for_tracing() -> bool:
    from kpctl.errors import missing_extra
    from kpctl.telemetry.logs import get_logger

    setting = os.environ.get
    exporter = setting("OTEL_TRACES_EXPORTER")
    if exporter == "none" or setting("OTEL_SDK_DISABLED", "").lower() == "true":
        return False
    endpoint = setting("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") or setting(
        "OTEL_EXPORTER_OTLP_ENDPOINT"
    )
    if not (exporter or endpoint):
        return False
    # Platforms set these variables for every program, which is no reason to stop this one.
    if not find_spec("opentelemetry.sdk"):
        get_logger().warning(str(missing_extra("tracing", "otel")))
        return False
    return True
