"""Turn functions into Typer commands, loading only the one that runs."""

import dataclasses
import errno
import functools
import inspect
import os
import sys
from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any, ClassVar

import typer
from typer.core import TyperCommand, TyperGroup

from kpctl.cli.startup import end_start_up
from kpctl.errors import KpctlError, StoppedPartway
from kpctl.text import printable


class LazyGroup(TyperGroup):
    """`homes` maps each command's name to `module:name` of a function or a `typer.Typer`."""

    homes: ClassVar[Mapping[str, str]] = {}

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        # Typer reads the names here to suggest one for a misspelt command.
        self.commands = dict.fromkeys(self.homes, self)
        self._listing = False
        """A list of commands needs none of their flags, which are slow to build."""

    def format_help(self, ctx: Any, formatter: Any) -> None:
        self._listing = True
        super().format_help(ctx, formatter)

    def shell_complete(self, ctx: Any, incomplete: str) -> Any:
        self._listing = True
        return super().shell_complete(ctx, incomplete)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in self.homes:
            return None
        module, _, attribute = self.homes[cmd_name].partition(":")
        app = getattr(import_module(module), attribute)
        if not isinstance(app, typer.Typer):
            if self._listing:
                return TyperCommand(cmd_name, help=inspect.getdoc(app))
            function, app = app, typer.Typer(add_completion=False)
            app.command(cmd_name)(as_command(function))
        return typer.main.get_command(app)


def group(name: str, homes: Mapping[str, str], help: str, **options: Any) -> typer.Typer:
    """A command with subcommands. Their functions may take option groups: see `as_command`."""
    app = typer.Typer(
        name=name,
        cls=type("Group", (LazyGroup,), {"homes": homes}),
        help=help,
        # A traceback's local variables could hold a password.
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
        **{"add_completion": False, "no_args_is_help": True, **options},
    )
    app.callback()(lambda: None)
    return app


def as_command(function: Callable[..., None]) -> Callable[..., None]:
    """A parameter whose type is a dataclass is an option group: its fields become the flags."""
    own = inspect.signature(function).parameters.values()
    groups = {p.name: p.annotation for p in own if _is_group(p.annotation)}
    flat = [
        member.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for parameter in own
        for member in (
            inspect.signature(parameter.annotation).parameters.values()
            if parameter.name in groups
            else [parameter]
        )
    ]

    @functools.wraps(function)
    def command(**given: Any) -> None:
        end_start_up()
        try:
            gathered = {
                name: kind(**{f.name: given.pop(f.name) for f in dataclasses.fields(kind)})
                for name, kind in groups.items()
            }
            function(**given, **gathered)
            sys.stdout.flush()
        except KpctlError as error:
            print(f"kpctl: {printable(str(error))}", file=sys.stderr)
            raise typer.Exit(error.exit_code) from None
        except SystemError as error:
            # This is how Ctrl-C comes out of the client, if it lands inside an admin call.
            if isinstance(error.__cause__, KeyboardInterrupt):
                raise error.__cause__ from None
            raise
        except BrokenPipeError:
            _abandon_stdout()  # the reader has all it wants, as with `| head`
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            _abandon_stdout()
            print(f"kpctl: the output is incomplete: {error.strerror}", file=sys.stderr)
            raise typer.Exit(StoppedPartway.exit_code) from None

    command.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return command


def _abandon_stdout() -> None:
    """Python would otherwise try to flush it at exit, and complain."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _is_group(annotation: object) -> bool:
    return isinstance(annotation, type) and dataclasses.is_dataclass(annotation)
