"""What the shell offers on Tab. A completer says nothing about errors: the command will."""

import os
import threading
from contextlib import suppress
from pathlib import Path

import typer

from kpctl.errors import KpctlError

PATIENCE = 2.0
"""Seconds that a key press may wait for the cluster."""


def complete_profile(ctx: typer.Context) -> list[str]:
    from kpctl.config.file import open_config_file

    try:
        names = open_config_file(_path(ctx, "config_file")).profiles
    except KpctlError:
        return []
    # bash puts a word on the command line unquoted.
    return [name for name in names if all(c.isalnum() or c in "._-" for c in name)]


def complete_topic(ctx: typer.Context) -> list[str]:
    found: list[str] = []

    def ask() -> None:
        with suppress(KpctlError):
            found.extend(_topics(ctx))

    # A thread, since no timeout of the client's covers a stuck name lookup or token request.
    asking = threading.Thread(target=ask, daemon=True)
    asking.start()
    asking.join(PATIENCE)
    if asking.is_alive():
        os._exit(0)
    return found


def _topics(ctx: typer.Context) -> list[str]:
    from kpctl.config.resolve import load_config
    from kpctl.kafka.admin import Admin
    from kpctl.kafka.names import is_topic_name

    config = load_config(
        bootstrap=ctx.params.get("bootstrap"),
        settings=ctx.params.get("settings") or (),
        properties_file=_path(ctx, "properties_file"),
        profile=ctx.params.get("profile"),
        config_file=_path(ctx, "config_file"),
        timeout=PATIENCE,
        wary=True,
    )
    with Admin(config.cluster) as admin:
        return sorted(n for n in admin.topics() if is_topic_name(n) and not n.startswith("__"))


def _path(ctx: typer.Context, name: str) -> Path | None:
    """The shell has not expanded the command line yet."""
    given = ctx.params.get(name)
    return Path(os.path.expandvars(given)).expanduser() if given else None
