"""The real command, in a real terminal."""

import os
import pty
import re
import shlex
import shutil
import signal
import subprocess
import tempfile
from contextlib import suppress

import pytest

from tests.support.availability import unavailable
from tests.support.cli import KPCTL
from tests.support.plain import wait_until


class Tmux:
    def __init__(self, socket, cli):
        self._socket, self._cli = socket, cli

    def run(self, *words):
        command = ["tmux", "-u", "-f", "/dev/null", "-S", self._socket, *words]
        options = {"cwd": self._cli.folder, "env": self._cli.env, "encoding": "utf-8"}
        return subprocess.run(command, capture_output=True, **options).stdout

    def start(self, arguments="", variables=""):
        command = f"{variables} {shlex.quote(str(KPCTL))} {arguments}"
        script = f"unset COLUMNS LINES; {command}; echo status $?; read _"
        self.run("new-session", "-d", "-x", "80", "-y", "24", "sh", "-c", script)

    def press(self, *keys):
        self.run("send-keys", *keys)

    def see(self, text, *options):
        with suppress(AssertionError):
            wait_until(lambda: text in self.run("capture-pane", "-p", "-J", *options))
        screen = self.run("capture-pane", "-p", "-J", *options)
        assert text in screen, screen


@pytest.fixture
def tmux(cli):
    if not shutil.which("tmux"):
        unavailable("tmux is not on PATH")
    # A socket's path must be short, and pytest's folders are not.
    with tempfile.TemporaryDirectory() as folder:
        terminal = Tmux(f"{folder}/socket", cli)
        yield terminal
        terminal.run("kill-server")


def test_bare_kpctl_picks_a_topic_edits_and_replays_without_colour_or_mouse(tmux, outage, cli):
    outage.fail(1, value=b'{"currency":"EURO"}')
    cli.write("editor.sh", 'printf "new value: "; read -r line; echo "$line" > "$1"')
    tmux.start(variables="NO_COLOR=1 VISUAL='sh editor.sh'")
    for keys, expected in [
        ([], "Topics"),
        (["/"], "Part of a name"),
        ([outage.group, "Enter"], f"▌ {outage.dlq}"),
        (["Enter"], "1  OperationalError"),
        (["Enter"], '"currency": "EURO"'),
        (["e"], "new value:"),
        (['{"currency":"EUR"}', "Enter"], '+  "currency": "EUR"'),
        (["y"], "Sent 1 of 1"),
        (["Escape"], "1 replayed"),
        ([], "q quit"),
    ]:
        tmux.press(*keys)
        tmux.see(expected)
    wait_until(lambda: "Close" not in tmux.run("capture-pane", "-p"))
    tmux.press("q")
    tmux.see("status 0")
    assert outage.values() == [b'{"currency":"EUR"}']


@pytest.mark.parametrize("stop", [signal.SIGHUP, signal.SIGTERM])
def test_a_signal_during_an_edit_leaves_no_file_behind(tmux, outage, cli, tmp_path, stop):
    outage.fail(1)
    spool = tmp_path / "spool"
    spool.mkdir()
    cli.write("editor.sh", 'echo "editing for $BROWSER_PID."; read -r line')
    cli.write("start.sh", 'export BROWSER_PID=$$; exec "$@"')
    tmux.start(f"dlq browse {outage.dlq}", f"TMPDIR={spool} VISUAL='sh editor.sh' sh start.sh")
    for keys, expected in [([], "1 open"), (["Enter"], '"n": 0'), (["e"], "editing for")]:
        tmux.press(*keys)
        tmux.see(expected)
    assert list(spool.iterdir())
    os.kill(int(re.search(r"editing for (\d+)", tmux.run("capture-pane", "-p"))[1]), stop)
    tmux.see(f"status {128 + stop}")
    assert not list(spool.iterdir())


def test_bare_kpctl_with_no_cluster_prints_help(tmux):
    tmux.start(variables="KPCTL_BOOTSTRAP=")
    tmux.see("Usage: kpctl", "-S", "-")


def test_a_misspelt_topic_is_one_line_and_exit_4(tmux, outage):
    tmux.start(f"dlq browse {outage.dlq}x")
    tmux.see("does not exist")
    tmux.see("status 4")


def test_it_ends_when_its_terminal_goes_away_without_a_signal(cli, outage):
    outage.fail(1)
    master, slave = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), slave)
    process = cli.start("dlq", "browse", outage.dlq, env={"TERM": "xterm"}, **streams)
    os.close(slave)
    drawn = b""
    while b"OperationalError" not in drawn:
        drawn += os.read(master, 1 << 16)
    os.close(master)
    wait_until(lambda: process.poll() is not None, what="the browser to end")


def test_off_a_terminal_browse_is_list(cli, outage):
    outage.fail(3)
    browsed = cli("dlq", "browse", outage.dlq, "0:1-2", "--read-only").out
    assert "0:2" in browsed
    assert browsed == cli("dlq", "list", outage.dlq, "0:1-2").out
