"""The program's entry point."""

import os
import sys

from kpctl.cli.startup import begin_start_up
from kpctl.garbage import collecting_rarely, skip_collection_at_exit


def main() -> None:
    begin_start_up()
    import typer

    from kpctl.cli.app import app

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
