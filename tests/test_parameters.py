import subprocess
import sys

import pytest
import typer
from typer.testing import CliRunner

from kpctl.cli.commands import _Command, as_command
from kpctl.cli.dlq.check import check


def parsed(words, **options):
    seen = {}
    command = as_command(check)

    def record(**given):
        seen.update(given)

    record.__signature__, record.__annotations__ = command.__signature__, command.__annotations__
    app = typer.Typer()
    app.command(**options)(record)
    result = CliRunner().invoke(app, words)
    return result.exit_code, result.output, {name: repr(value) for name, value in seen.items()}


@pytest.mark.parametrize(
    "words",
    [
        [],
        ["t"],
        [""],
        ["t", "3:17", "4:1", "--error", "a", "--error", "", "--key", "\udcff", "--all"],
        ["t", "-o", "json", "--state", "any", "-F", "file", "--since", " 1h "],
        ["t", "-o", "JSON"],
        *(["t", "--max-open", n] for n in ("0", "007", "-1", "1.5", "²", "1_000", "9" * 30, "")),
    ],
    ids=ascii,
)
def test_arguments_are_read_exactly_as_typer_reads_them(words):
    assert parsed(words, cls=_Command) == parsed(words)


def test_a_usual_command_starts_without_pydantic():
    words = ["dlq", "check", "t", "--max-open", "5", "--error", "x", "-o", "json", "-b", "a:b:c"]
    command = [sys.executable, "-X", "importtime", "-m", "kpctl", *words]
    errors = subprocess.run(command, capture_output=True, text=True).stderr
    assert "must be written HOST:PORT" in errors
    assert "pydantic" not in errors
