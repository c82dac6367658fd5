"""Make what flags and kpctl.toml ask for: a consumer of topics, or a pool on a subscription."""

from kpctl.errors import UsageError
from kpctl.pipeline.consumer import Consumer
from kpctl.pipeline.pubsub import Pool
from kpctl.pipeline.runner import Runner
from kpctl.pipeline.settings import Settings
from kpctl.telemetry.telemetry import Telemetry

_KAFKA_ONLY = {
    "topics": "--topic",
    "group": "--group",
    "from": "--from",
    "commit_interval": "--commit-interval",
    "retry_topic": "--retry-topic",
}


def build_runner(settings: Settings, telemetry: Telemetry) -> Runner:
    """Imports the user's code, and opens no connection."""
    config, values = settings.config, settings.shared()
    if "pubsub" not in values or ("topics" in settings.flags and "pubsub" not in settings.flags):
        routes, options = settings.routes(), settings.options(telemetry)
        return Consumer(config.cluster, settings.group, *routes, options=options)
    for name in _KAFKA_ONLY.keys() & settings.flags.keys():
        raise UsageError(f"{_KAFKA_ONLY[name]} does not apply to a Pub/Sub subscription")
    return Pool(
        settings.route([values["pubsub"]]),
        cluster=config.cluster if "deadletter_topic" in values else None,
        limit_retries="retries" in values,
        options=settings.options(telemetry),
        timeout=config.timeout,
    )
