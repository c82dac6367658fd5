import json
import os
import re
import signal
import subprocess
import sys

import pytest

from kpctl import Processes
from kpctl.errors import UsageError
from tests.support.broker import free_port
from tests.support.plain import wait_until
from tests.support.watching import get, scrape

HANDLER = """
import os, pathlib, time
from prometheus_client import Counter
from kpctl import Fatal

CHARGES = Counter("charges", "The handler's own metric.")

def die():
    os._exit(3)

def handle(record):
    if record.value == b"crash" and not os.path.exists("crashed"):
        pathlib.Path("crashed").touch()
        os._exit(9)
    if record.value == b"fatal":
        raise Fatal("the schema is gone")
    CHARGES.inc()
    with open("calls", "a") as calls:
        calls.write(f"{os.getpid()} {record.value.decode()}\\n")
    while record.value == b"slow" and not os.path.exists("release"):
        time.sleep(0.02)
"""
QUICK_GROUP = ["-X", "session.timeout.ms=4000", "-X", "heartbeat.interval.ms=300"]


class Service:
    """`kpctl consume --processes 2` on a topic of its own."""

    def __init__(self, cli, kafka):
        self.cli, self.kafka, self.topic, self.port = (
            cli,
            kafka,
            kafka.create(partitions=2),
            free_port(),
        )
        cli.write("billing.py", HANDLER)
        source = ["-t", self.topic, "-g", self.topic, *QUICK_GROUP]
        self.command = ["consume", *source, "--handler", "billing:handle", "--processes", 2]

    def start(self):
        with (self.cli.folder / "log").open("w") as log:
            self.process = self.cli.start(
                *self.command,
                *["--metrics", self.port, "-o", "json"],
                stdout=subprocess.PIPE,
                stderr=log,
                start_new_session=True,
            )
        wait_until(lambda: get(self.port, "/readyz")[0] == 200, timeout=120)

    def send(self, *values):
        self.kafka.send(
            self.topic, [{"value": v, "partition": n % 2} for n, v in enumerate(values)]
        )

    def calls(self):
        file = self.cli.folder / "calls"
        return [line.split() for line in file.read_text().splitlines()] if file.exists() else []

    def members(self):
        log = (self.cli.folder / "log").read_text()
        return [int(pid) for pid in re.findall(r'"pid": (\d+), "event": "member started"', log)]

    def committed(self):
        return sum(self.kafka.committed(self.topic, self.topic).values())


@pytest.fixture
def service(cli, kafka):
    return Service(cli, kafka)


def is_alive(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True).stdout
    return state.strip()[:1] not in (b"", b"Z")


def test_members_share_the_work_pause_together_and_drain_on_one_ctrl_c(service):
    service.start()
    port, group = service.port, service.process.pid
    os.killpg(group, signal.SIGUSR1)
    wait_until(lambda: scrape(port, "kpctl_paused") == [1])
    os.killpg(group, signal.SIGUSR1)
    service.send(*[b"good"] * 100)
    wait_until(lambda: scrape(port, "kpctl_records_handled_total") == [100])
    assert {int(pid) for pid, _ in service.calls()} == set(service.members())
    wait_until(lambda: scrape(port, "kpctl_handler_duration_seconds_count") == [100])
    wait_until(lambda: scrape(port, "charges_total", member="1") == [50])

    service.send(b"slow")
    wait_until(lambda: len(service.calls()) == 101)
    os.killpg(group, signal.SIGINT)
    wait_until(lambda: get(port, "/readyz")[0] == 503)
    service.cli.write("release", "")
    assert json.loads(service.process.communicate(timeout=60)[0])["handled"] == 101
    assert service.process.returncode == 0
    assert service.committed() == 101


def test_a_second_interrupt_stops_every_member_at_once(service):
    service.start()
    service.send(b"slow")
    wait_until(service.calls)
    service.process.send_signal(signal.SIGINT)
    wait_until(lambda: get(service.port, "/readyz")[0] == 503)
    service.process.send_signal(signal.SIGINT)
    assert service.process.wait(60) == 130
    assert [is_alive(pid) for pid in service.members()] == [False, False]
    assert service.committed() == 0


def test_members_commit_and_exit_when_their_supervisor_is_killed(service):
    service.start()
    service.send(b"good", b"good")
    wait_until(lambda: len(service.calls()) == 2)
    members = service.members()
    assert [is_alive(pid) for pid in members] == [True, True]
    service.process.kill()
    wait_until(lambda: not any(map(is_alive, members)))
    assert service.committed() == 2


def test_a_crashed_member_is_replaced_and_the_run_still_drains(service):
    values = [b"crash", *(b"%d" % number for number in range(20))]
    service.send(*values)
    log = service.cli(*service.command, "--until-drained").err
    assert {value.encode() for _, value in service.calls()} == set(values)
    assert '"how": "exit status 9"' in log
    assert service.committed() == len(values)


def test_a_member_that_keeps_dying_ends_the_run(service):
    result = service.cli(*service.command, "--on-start", "billing:die", expect=5)
    assert "died 5 times in a row, last: exit status 3" in result.err


def test_one_members_fatal_error_stops_them_all_with_its_exit_code(service):
    service.send(b"fatal")
    assert "the schema is gone" in service.cli(*service.command, expect=5).err.splitlines()[-1]
    assert service.committed() == 0


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--max-records", 5], "leave out --processes"),
        (["--processes", 0], "between 1 and"),
        (["-X", "group.instance.id=a"], "evict each other"),
    ],
)
def test_what_several_processes_cannot_honour_is_refused(service, flags, message):
    assert message in service.cli(*service.command, *flags, expect=2).err


def test_a_script_runs_members_that_share_one_rate(service, bootstrap):
    service.send(*[b"good"] * 60)
    script = f"""
import time, kpctl

def handle(record):
    print(time.monotonic(), file=open("times", "a"))

def make():
    route, options = kpctl.Route({service.topic!r}, handle), kpctl.Options(rate=30)
    return kpctl.Consumer({bootstrap!r}, {service.topic!r}, route, options=options)

if __name__ == "__main__":
    print(kpctl.Processes(make, 2).run(until_drained=True).handled)
"""
    command = [sys.executable, service.cli.write("main.py", script)]
    assert subprocess.check_output(command, cwd=service.cli.folder, env=service.cli.env) == b"60\n"
    times = sorted(map(float, (service.cli.folder / "times").read_text().split()))
    assert times[-1] - times[0] > 1.8


def test_a_function_that_members_could_not_import_is_refused():
    with pytest.raises(UsageError, match="module-level function"):
        Processes(lambda: None, 2)
