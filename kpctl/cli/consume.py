"""`kpctl consume`."""

from dataclasses import asdict
from typing import Annotated

import typer

from kpctl.cli.common import Common, Output
from kpctl.cli.completion import complete_topic
from kpctl.cli.consume_options import EndOptions, FlowOptions, HandlerOptions, RetryOptions, given
from kpctl.cli.telemetry import TelemetryOptions


def consume(
    calling: HandlerOptions,
    retrying: RetryOptions,
    flow: FlowOptions,
    end: EndOptions,
    watching: TelemetryOptions,
    common: Common,
    topics: Annotated[
        list[str] | None,
        typer.Option(
            "-t", "--topic", metavar="TOPIC", help="Repeat for more.", autocompletion=complete_topic
        ),
    ] = None,
    group: Annotated[
        str | None, typer.Option("-g", "--group", metavar="GROUP", help="The consumer group.")
    ] = None,
) -> None:
    """Call a handler for each record, retry its failures and dead-letter the rest.

    Example: kpctl consume -t orders -g billing --handler billing:handle
    """
    from kpctl.cli.output import print_json
    from kpctl.cli.status import status_line
    from kpctl.pipeline.consumer import Consumer
    from kpctl.pipeline.settings import Settings
    from kpctl.telemetry.logs import get_logger

    config = common.config
    config.require_writable("consume")
    telemetry = watching.build(config)
    named = {name: value for name, value in (("topics", topics), ("group", group)) if value}
    settings = Settings(config, given(calling, retrying, flow) | named)
    routes, options = settings.routes(), settings.options(telemetry)
    consumer = Consumer(config.cluster, settings.group, *routes, options=options)
    get_logger().info("connecting", cluster=config.label)
    try:
        with status_line(consumer.snapshot):
            consumer.run(**asdict(end))
    finally:
        if common.output is not Output.TABLE:
            print_json(asdict(consumer.summary), common.output)
