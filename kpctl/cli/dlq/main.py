"""The `kpctl dlq` command."""

from kpctl.cli.commands import group

app = group(
    "dlq",
    {
        "topics": "kpctl.cli.dlq.topics:topics",
        "browse": "kpctl.cli.dlq.browse:browse",
        "stats": "kpctl.cli.dlq.stats:stats",
        "list": "kpctl.cli.dlq.listing:list_letters",
        "show": "kpctl.cli.dlq.show:show",
        "check": "kpctl.cli.dlq.check:check",
        "history": "kpctl.cli.dlq.history:history",
        "try": "kpctl.cli.dlq.trial:try_handler",
        "replay": "kpctl.cli.dlq.replay:replay",
        "edit": "kpctl.cli.dlq.edit:edit",
        "discard": "kpctl.cli.dlq.marks:discard",
        "restore": "kpctl.cli.dlq.marks:restore",
        "purge": "kpctl.cli.dlq.purge:purge",
        "export": "kpctl.cli.dlq.archive:export",
        "import": "kpctl.cli.dlq.archive:import_letters",
    },
    """Browse, replay and purge dead letters.

    Example: kpctl dlq replay billing-orders-deadletter --cause a1f3 --canary 200
    """,
)
