"""Stops that cannot go smoothly: the cluster is gone, or a call will not end."""

import json
import signal
import socket
import subprocess

import pytest

from kpctl import Producer
from kpctl.kafka.builtin import built_in_cluster
from tests.support.plain import wait_until

THREADED = """
import asyncio, time

async def handle(record):
    open("called", "w").close()
    await asyncio.to_thread(time.sleep, 600)
"""


def start(cli, *words):
    with (cli.folder / "log").open("w") as log:
        return cli.start(*words, "-o", "json", stderr=log, stdout=subprocess.PIPE)


def logged(cli, text):
    wait_until(lambda: text in (cli.folder / "log").read_text())


def interrupt_twice(cli, process):
    process.send_signal(signal.SIGINT)
    logged(cli, "stopping")
    process.send_signal(signal.SIGINT)


@pytest.mark.parametrize("code", [130, 5])
def test_a_thread_that_a_call_started_does_not_hold_up_the_exit(line, cli, code):
    line.send([1]).cli.write("app.py", THREADED)
    patience = "10m" if code == 130 else "100ms"
    process = start(cli, *line.consume, "--handler", "app:handle", "--drain-timeout", patience)
    wait_until((cli.folder / "called").exists)
    interrupt_twice(cli, process) if code == 130 else process.terminate()
    out, _ = process.communicate(timeout=60)
    assert (process.returncode, json.loads(out)["handled"], line.committed()) == (code, 0, 0)


def test_ctrl_c_while_connecting_does_not_wait_for_the_timeout(cli):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        words = ["-t", "t", "-g", "g", "--exec", "true", "-b", address, "--timeout", "10m"]
        process = start(cli, "consume", *words)
        silent.settimeout(60)
        with silent.accept()[0]:
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 130


def test_no_child_outlives_an_abort_while_the_cluster_is_gone(cli):
    pid = cli.folder / "pid"
    with built_in_cluster(["t", "g-t-retry", "g-t-deadletter"]) as address:
        # Any broker would do, and this one can be taken away.
        with Producer(address) as producer:
            producer.send("t", b"")
        words = ["-t", "t", "-g", "g", "-b", address, "--commit-interval", "1h"]
        process = start(cli, "consume", *words, "--exec", "echo $$ > new; mv new pid; sleep 90")
        wait_until(pid.exists)
    interrupt_twice(cli, process)
    assert process.wait(60) == 130
    state = subprocess.getoutput(f"ps -o stat= -p {int(pid.read_text())}").strip()
    assert state[:1] in ("", "Z")
