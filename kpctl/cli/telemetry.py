"""The options for logs, metrics, health and traces."""

import os
from dataclasses import asdict, dataclass
from enum import StrEnum
from importlib.util import find_spec
from typing import TYPE_CHECKING, Annotated, Any

from kpctl.cli.panels import Panel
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


_option = Panel("Telemetry")


@dataclass
class TelemetryOptions:
    """Each field is also a key of kpctl.toml's `[telemetry]` table."""

    log_level: Annotated[LogLevel | None, _option("--log-level", None, "Default: info.")] = None
    log_format: Annotated[
        LogFormat | None, _option("--log-format", None, "Default: text on a terminal, else JSON.")
    ] = None
    metrics: Annotated[
        str | None,
        _option(
            "--metrics", "[HOST:]PORT", "Serve /metrics and the probes. Default host: loopback."
        ),
    ] = None
    health: Annotated[
        str | None,
        _option("--health", "[HOST:]PORT", "Serve only the probes, /healthz and /readyz."),
    ] = None
    stale_after: Annotated[
        str | None,
        _option("--stale-after", "DURATION", "Fail /healthz after so long with no record."),
    ] = None
    push_gateway: Annotated[
        str | None,
        _option("--push-gateway", "URL", "Push metrics to this Pushgateway, at exit too."),
    ] = None
    push_interval: Annotated[
        str | None, _option("--push-interval", "DURATION", "Time between pushes. Default: 15s.")
    ] = None
    tracing: Annotated[
        bool | None,
        _option(
            "--tracing/--no-tracing", None, "Default: on when an OTEL_* variable names an exporter."
        ),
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
