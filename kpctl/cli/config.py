"""The `kpctl config` command."""

from kpctl.cli.commands import group
from kpctl.cli.common import Common, Output
from kpctl.cli.output import Column, note, print_json_rows, print_table

app = group(
    "config",
    {"show": "kpctl.cli.config:show"},
    """See the settings that flags, the environment and files add up to.

    Example: kpctl config show --profile prod
    """,
)


def show(common: Common) -> None:
    """Print each setting and where it came from, with secrets masked. Connects to nothing.

    Example: kpctl config show --profile prod -F client.properties
    """
    from kpctl.cli.telemetry import TelemetryOptions
    from kpctl.dlq.dialects import Dialects
    from kpctl.pipeline.settings import Settings

    config = common.config
    # Other commands check only the tables that they read.
    Settings(config, {}).checked_table()
    TelemetryOptions().checked_table(config)
    Dialects(table=config.table("dialects"))
    if common.output is Output.TABLE:
        print_table(
            [Column("SETTING"), Column("VALUE", shrinks=True), Column("FROM")],
            ((name, _spelt(value), source) for name, value, source in config.origins),
        )
    else:
        print_json_rows([origin._asdict() for origin in config.origins], common.output)
    for line in config.notes:
        note(line)


def _spelt(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
