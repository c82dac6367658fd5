"""`kpctl dlq browse`"""

import os
import re
import shlex
import sys
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from kpctl.cli.commands import as_command
from kpctl.cli.common import Common, Output
from kpctl.cli.completion import complete_topic
from kpctl.cli.dlq.options import DialectName, Selectors
from kpctl.errors import UsageError

if TYPE_CHECKING:
    from kpctl.config.resolve import Config
    from kpctl.dlq.selection import Selection

_SELECTORS = re.compile(r"--[a-z]|[0-9]+:[0-9]+(?:-[0-9]+)?(?:[\s,]|$)")


def browse(
    common: Common,
    topic: Annotated[
        str | None,
        typer.Argument(
            metavar="[TOPIC]", help="Leave it out to pick one.", autocompletion=complete_topic
        ),
    ] = None,
    *,
    selectors: Selectors,
    read_only: Annotated[bool, typer.Option("--read-only", help="Offer no change.")] = False,
    dialect: DialectName = None,
) -> None:
    """Browse, replay and discard dead letters on a full screen. Off a terminal, list them.

    Example: kpctl dlq browse billing-orders-deadletter --since 1h
    """
    if on_terminal() and common.output is Output.TABLE:
        selection = selectors.selection()
        common.announce_cluster()
        config = replace(common.config, read_only=True) if read_only else common.config
        open_browser(config, topic, selection, dialect, _flags(common, dialect))
    elif topic is None:
        from kpctl.cli.dlq.topics import topics

        topics(common)
    else:
        from kpctl.cli.dlq.listing import list_letters

        list_letters(topic, selectors, common, dialect=dialect)


def on_terminal() -> bool:
    return (
        sys.stdin.isatty()
        and sys.stdout.isatty()
        and sys.stderr.isatty()
        and os.getenv("TERM") != "dumb"
    )


def can_open_picker() -> bool:
    try:
        return on_terminal() and bool(Common().config.bootstrap)
    except UsageError:
        return True  # so that `browse` says what is wrong with the configuration


def open_browser(
    config: "Config",
    topic: str | None = None,
    selection: "Selection | None" = None,
    dialect: str | None = None,
    flags: Sequence[str] | None = None,
) -> None:
    """Blocks until the user quits. `flags` go into copied commands, to reach the same cluster."""
    from kpctl.dlq.selection import Selection
    from kpctl.tui.launch import launch
    from kpctl.tui.session import Setup

    flags = ["-b", config.bootstrap] if flags is None else flags
    launch(Setup(config, parse_filter, dialect, flags), topic, selection or Selection())


def parse_filter(text: str) -> "Selection":
    """The selectors of any other command, or else plain text for `--grep`."""
    text = text.strip()
    if not _SELECTORS.match(text):
        return Selectors(grep=[text] if text else None).selection()
    found = []

    def collect(selectors: Selectors) -> None:
        found.append(selectors)

    parser = typer.Typer(add_completion=False)
    parser.command(add_help_option=False)(as_command(collect))
    try:
        typer.main.get_command(parser).main(shlex.split(text), "filter", standalone_mode=False)
    except ValueError as error:
        raise UsageError(f"the filter's quoting is wrong: {error}") from None
    except typer.TyperException as error:
        raise UsageError(error.format_message()) from None
    return found[0].selection()


def _flags(common: Common, dialect: str | None) -> list[str]:
    """Without `-X`, whose values can be passwords."""
    config = common.config
    given = {
        "--profile": config.profile,
        "-b": common.bootstrap if config.profile else config.bootstrap,
        "-F": common.properties_file,
        "--config": common.config_file,
        "--dialect": dialect,
    }
    return [word for flag, value in given.items() if value for word in (flag, str(value))]
