"""Flags that `--help` shows together under a title."""

from typing import Any

import typer


class Panel:
    def __init__(self, title: str) -> None:
        self._title = title

    def __call__(self, name: str, metavar: str | None, help: str) -> Any:
        """Declares a flag in this panel."""
        return typer.Option(name, metavar=metavar, help=help, rich_help_panel=self._title)
