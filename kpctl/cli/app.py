"""The `kpctl` command."""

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
        "completion": "kpctl.cli.completion_scripts:completion",
    },
    """Consume, retry and dead-letter Kafka records. Browse dead letters and replay them once.

    Example: kpctl dlq stats billing-orders-deadletter -b localhost:9092
    """,
)
