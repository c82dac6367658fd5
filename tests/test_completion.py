"""The committed scripts, in the real shells."""

import os
import pty
import re
import select
import shutil
import socket
import subprocess
import time
from pathlib import Path

import pytest

from tests.support.availability import unavailable
from tests.support.cli import KPCTL

FOLDER = Path(__file__).parents[1] / "completions"
SCRIPTS = {"bash": "kpctl.bash", "zsh": "_kpctl", "fish": "kpctl.fish"}
STARTS = {
    "bash": (["bash", "--norc"], f"source {FOLDER}/kpctl.bash"),
    "zsh": (["zsh", "-f"], f"fpath=({FOLDER} $fpath); autoload compinit; compinit -u -D"),
}


@pytest.fixture(params=SCRIPTS)
def tab(request, offline_cli):
    """Types a line and Tab, and returns the last word as the shell then has it."""
    shell = request.param
    if not shutil.which(shell):
        unavailable(f"{shell} is not on PATH")
    path = f"{KPCTL.parent}{os.pathsep}{os.environ['PATH']}"
    place = {"cwd": offline_cli.folder, "env": {**offline_cli.env, "PATH": path, "TERM": "dumb"}}

    def in_fish(line):
        script = f"source {FOLDER}/kpctl.fish; complete --do-complete '{line}'"
        out = subprocess.check_output(["fish", "--no-config", "-c", script], text=True, **place)
        return out.split()[0] if out.strip() else line.split()[-1]

    def in_terminal(line):
        command, setup = STARTS[shell]
        ours, theirs = pty.openpty()
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
        with subprocess.Popen(command, start_new_session=True, **streams, **place) as process:
            try:
                os.write(ours, f"{setup}; bindkey -e; echo ready$((1+1))\n".encode())
                read_until(ours, "ready2")
                # Control-A goes to the start of the line, to print it rather than run it.
                os.write(ours, f"{line}\t\x01printf '<%s>' \n".encode())
                return read_until(ours, r"<kpctl>.*<([^<>]*)>")[1]
            finally:
                process.kill()
                os.close(ours)
                os.close(theirs)

    return in_fish if shell == "fish" else in_terminal


def read_until(terminal, pattern):
    seen, deadline = "", time.monotonic() + 60
    while not (found := re.search(pattern, seen)):
        assert select.select([terminal], [], [], max(deadline - time.monotonic(), 0))[0], seen
        seen += os.read(terminal, 65_536).decode(errors="replace")
    return found


@pytest.mark.parametrize("shell", SCRIPTS)
def test_the_committed_script_is_current(offline_cli, shell):
    generated = offline_cli("completion", shell).out
    assert (FOLDER / SCRIPTS[shell]).read_text() == generated, "run `make completions`"


def test_commands_flags_profiles_and_files_complete(tab, offline_cli):
    offline_cli.write("kpctl.toml", '[profiles.prod]\nclient.sasl.password = "${UNSET}"')
    assert tab("kpctl conf") == "config"
    assert tab("kpctl config show --prof") == "--profile"
    assert tab("kpctl config show --profile p") == "prod"
    assert tab("kpctl config show --profile=p") == "--profile=prod"
    assert tab("kpctl config show --config kpctl.t") == "kpctl.toml"


def test_topics_come_from_the_cluster_that_the_line_names(tab, kafka):
    topic = kafka.create(partitions=1)
    line = f"kpctl dlq list -b {kafka.bootstrap} -X client.id=tab {topic[:-1]}"
    # A busy machine may use up the two seconds.
    assert any(tab(line) == topic for _ in range(5))


def test_a_broker_that_never_answers_completes_nothing(tab):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        assert tab(f"kpctl dlq list -b {address} --timeout 1h zz") == "zz"


@pytest.mark.parametrize(
    ("content", "flags", "connects"),
    [
        ("", "", True),
        ('client.client.id = "${SECRET}"', "", False),
        ('client.client.id = "${SECRET}"', "--config kpctl.toml", True),
        ('properties = "client.properties"', "", False),
        ("", "-X client.id=secret", False),
    ],
)
def test_tab_takes_only_an_address_from_a_file_that_nobody_named(
    offline_cli, content, flags, connects
):
    with socket.create_server(("127.0.0.1", 0)) as server:
        offline_cli.write("client.properties", "client.id=${env:SECRET}")
        offline_cli.write(
            "kpctl.toml", f'bootstrap = "127.0.0.1:{server.getsockname()[1]}"\n{content}'
        )
        asking = {"COMP_WORDS": f"kpctl dlq list {flags} o", "COMP_CWORD": "-1", "SECRET": "s"}

        def connected():
            offline_cli(env={"_KPCTL_COMPLETE": "complete_bash", **asking})
            return bool(select.select([server], [], [], 0)[0])

        # A busy machine may use up the two seconds.
        assert any(connected() for _ in range(5 if connects else 1)) == connects
