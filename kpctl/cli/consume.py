"""`kpctl consume`."""

import os
import threading
from dataclasses import asdict
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from kpctl.cli.common import Common, Output
from kpctl.cli.completion import complete_topic
from kpctl.cli.consume_options import EndOptions, FlowOptions, HandlerOptions, RetryOptions, given
from kpctl.cli.telemetry import TelemetryOptions
from kpctl.errors import ClusterError, UsageError

if TYPE_CHECKING:
    from kpctl.pipeline.runner import Runner
    from kpctl.pipeline.settings import Settings

_EXIT_PATIENCE = 2.0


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
    pubsub: Annotated[
        str | None,
        typer.Option(
            metavar="SUBSCRIPTION", help="Consume projects/P/subscriptions/S instead of topics."
        ),
    ] = None,
) -> None:
    """Call a handler for each record, retry its failures and dead-letter the rest.

    Example: kpctl consume -t orders -g billing --handler billing:handle
    """
    from kpctl.cli.output import print_json
    from kpctl.cli.status import status_line
    from kpctl.pipeline.processes import Processes
    from kpctl.pipeline.runner import CutShort
    from kpctl.pipeline.settings import Settings
    from kpctl.telemetry.logs import get_logger

    config = common.config
    config.require_writable("consume")
    flags = given(calling, retrying, flow, topics=topics, group=group, pubsub=pubsub)
    settings = Settings(config, flags)
    make = partial(_make, settings, watching)
    processes = settings.shared().get("processes", 1)
    consumer = make() if processes == 1 else Processes(make, processes)
    if config.bootstrap:
        get_logger().info("connecting", cluster=config.label)
    has_counts = True
    try:
        with status_line(consumer.snapshot):
            consumer.run(**asdict(end))
    except (ClusterError, UsageError):
        has_counts = any(asdict(consumer.summary).values())  # zeros would look like an empty topic
        raise
    except CutShort as error:
        # Python would wait at exit for the threads that the abandoned calls started.
        deadline = threading.Timer(_EXIT_PATIENCE, os._exit, [error.exit_code])
        deadline.daemon = True
        deadline.start()
        raise
    finally:
        if has_counts and common.output is not Output.TABLE:
            print_json(asdict(consumer.summary), common.output)


def _make(settings: "Settings", watching: TelemetryOptions) -> "Runner":
    """Runs in each process, since each configures its own logging."""
    from kpctl.pipeline.building import build_runner

    return build_runner(settings, watching.build(settings.config))
