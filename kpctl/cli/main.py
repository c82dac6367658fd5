"""The `kpctl` command."""

import os
import sys

import typer

from kpctl.cli.commands import group
from kpctl.garbage import collecting_rarely, skip_collection_at_exit

app = group(
    "kpctl",
    {
        "demo": "kpctl.cli.demo:demo",
        "consume": "kpctl.cli.consume:consume",
        "produce": "kpctl.cli.produce:produce",
        "dlq": "kpctl.cli.dlq.main:app",
        "doctor": "kpctl.cli.doctor:doctor",
        "config": "kpctl.cli.config:app",
        "completion": "kpctl.cli.completion_scripts:completion",
    },
    """Consume, retry and dead-letter Kafka records. Browse dead letters and replay them once.

    Example: kpctl dlq stats billing-orders-deadletter -b localhost:9092
    """,
)


def main() -> None:
    if "_KPCTL_COMPLETE" in os.environ:
        typer.main.get_install_completion_arguments()  # switches on Typer's answers to the shell
        skip_collection_at_exit()
    with collecting_rarely():
        app(["dlq", "browse"] if _opens_browser() else None, prog_name="kpctl")


def _opens_browser() -> bool:
    """Bare `kpctl` does, on a terminal, once a cluster is configured."""
    if sys.argv[1:] or not sys.stdout.isatty():
        return False
    from kpctl.cli.dlq.browse import can_open_picker

    return can_open_picker()
