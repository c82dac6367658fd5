"""The arguments and options that the dead-letter commands share."""

from dataclasses import asdict, dataclass
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from kpctl.cli.common import Common
from kpctl.cli.completion import complete_topic
from kpctl.cli.panels import Panel
from kpctl.errors import UsageError

if TYPE_CHECKING:
    from kpctl.dlq.queue import DeadLetterQueue
    from kpctl.dlq.selection import Selection

TopicName = Annotated[
    str, typer.Argument(metavar="TOPIC", help="A dead-letter topic.", autocompletion=complete_topic)
]
LetterId = Annotated[str, typer.Argument(metavar="ID", help="PARTITION:OFFSET, like 3:17.")]
DialectName = Annotated[
    str | None,
    typer.Option(
        "--dialect", metavar="NAME", help="Whose headers to read. Default: detect for each record."
    ),
]


class State(StrEnum):
    OPEN = "open"
    REPLAYED = "replayed"
    DISCARDED = "discarded"
    ANY = "any"


_option = Panel("Selectors")


Many = list[str] | None


@dataclass
class Selectors:
    ids: Annotated[Many, typer.Argument(metavar="[ID]...", help="Like 3:17 or 3:10-40.")] = None
    cause: Annotated[Many, _option("--cause", "ID", "A cause from stats, or its start.")] = None
    error: Annotated[Many, _option("--error", "TEXT", "Part of the type or message.")] = None
    key: Annotated[Many, _option("--key", "KEY", "The whole key.")] = None
    header: Annotated[Many, _option("--header", "NAME[=VALUE]", "Has this header.")] = None
    grep: Annotated[Many, _option("--grep", "TEXT", "Text in the key, value or headers.")] = None
    origin: Annotated[Many, _option("--origin", "TOPIC", "Came from this topic.")] = None
    since: Annotated[
        str | None, _option("--since", "TIME", "From this date (UTC) or age, like 1h.")
    ] = None
    until: Annotated[str | None, _option("--until", "TIME", "Before this date or age.")] = None
    state: Annotated[
        State | None, _option("--state", None, "Default: open, and discarded for restore.")
    ] = None
    where: Annotated[Many, _option("--where", "JQ", "Like '.value.total > 100'.")] = None
    limit: Annotated[
        int | None, _option("--limit", "N", "The first N, by partition and offset.")
    ] = None
    everything: Annotated[bool, _option("--all", None, "Every one in that state.")] = False

    def selection(self, *, required: bool = False) -> "Selection":
        """Raises `UsageError`. A command that changes something sets `required`."""
        from kpctl.dlq.selection import Selection

        given = {name: value for name, value in asdict(self).items() if value is not None}
        everything = given.pop("everything")
        selection = Selection(**given)
        if required and not (everything or selection.narrows or selection.state):
            raise UsageError("say which dead letters: give ids, a selector like --cause, or --all")
        return selection


def open_queue(common: Common, topic: str, dialect: str | None = None) -> "DeadLetterQueue":
    from kpctl.dlq.queue import DeadLetterQueue

    common.announce_cluster()
    return DeadLetterQueue.from_config(common.config, topic, dialect)
