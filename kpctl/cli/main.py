"""The `kpctl` command."""

import os

import typer

from kpctl.cli.commands import group

app = group(
    "kpctl",
    {
        "demo": "kpctl.cli.demo:demo",
        "consume": "kpctl.cli.consume:consume",
        "produce": "kpctl.cli.produce:produce",
        "dlq": "kpctl.cli.dlq.main:app",
        "doctor": "kpctl.cli.doctor:doctor",
        "config": "kpctl.cli.config:app",
        "completion": "kpctl.cli.completion:completion",
    },
    """Consume, retry and dead-letter Kafka records. Browse dead letters and replay them once.

    Example: kpctl dlq stats billing-orders-deadletter -b localhost:9092
    """,
)


def main() -> None:
    if "_KPCTL_COMPLETE" in os.environ:
        typer.main.get_install_completion_arguments()  # switches on Typer's answers to the shell
    app(prog_name="kpctl")
