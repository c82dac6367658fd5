"""Crashes, outages and large topics, met with default settings."""

import random
import re
import subprocess
import sys
from collections import Counter

from kpctl import Consumer, Options, Policy, Route
from tests.support.cli import KPCTL
from tests.support.outage import Outage
from tests.support.plain import wait_until
from tests.support.registry import LocalRegistry

HANDLER = """
import os, time

log = os.open("handled", os.O_WRONLY | os.O_APPEND | os.O_CREAT)

def handle(record):
    time.sleep(0.002)
    if int(record.value) % 10 == 0:
        raise ValueError
    os.write(log, record.value + b"\\n")
"""
PEAK_MEMORY = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print("peak", resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def test_a_consumer_killed_at_random_points_handles_or_dead_letters_every_record(kafka, cli):
    topic, chance = kafka.create(), random.Random(1)
    kafka.send(topic, (b"%d" % number for number in range(3000)))
    cli.write("billing.py", HANDLER)
    log = cli.write("handled", "")
    consume = ["consume", "-t", topic, "-g", topic, "--handler", "billing:handle"]
    # Only so that the group misses the dead sooner.
    consume += ["-Xsession.timeout.ms=3000", "-Xheartbeat.interval.ms=200"]
    for _ in range(3):
        process = cli.start(*consume, stderr=subprocess.DEVNULL)
        size = log.stat().st_size + chance.randrange(1, 4000)
        wait_until(lambda size=size: log.stat().st_size > size)
        process.kill()
    cli(*consume, "--until-drained")
    dead = {int(message.value()) for message in kafka.read(f"{topic}-{topic}-deadletter")}
    assert dead == set(range(0, 3000, 10))
    assert dead | set(map(int, log.read_text().split())) == set(range(3000))


def test_a_framed_value_is_dead_lettered_and_replayed_while_the_registry_is_down(
    kafka, cluster, cli
):
    topic, value = kafka.create(partitions=1), b"\0\0\0\0\x01\x06USD"
    kafka.send(topic, [value])
    with LocalRegistry() as registry:
        registry.status = 503
        route = Route(topic, lambda record: record.decode(), policy=Policy(retries=1, backoff=0))
        consumer = Consumer(cluster, topic, route, options=Options(registry=registry.url))
        assert consumer.run(until_drained=True).deadlettered == 1
        replay = ["dlq", "replay", f"{topic}-{topic}-deadletter", "--all", "--yes"]
        cli(*replay, env={"KPCTL_REGISTRY_URL": registry.url})
    assert Counter(message.value() for message in kafka.read(topic)) == {value: 2}


def test_a_replays_memory_does_not_follow_the_size_of_the_topic(kafka, cli):
    def peak(count):
        outage = Outage(kafka)
        for _ in range(count // 5000):
            outage.fail(5000, value=b"x" * 5000)
        command = [KPCTL, "dlq", "replay", outage.dlq, "--all", "--yes"]
        measured = [sys.executable, "-c", PEAK_MEMORY, *command]
        out = subprocess.check_output(measured, cwd=cli.folder, env=cli.env, text=True)
        assert f"Sent {count:,}" in out
        kafka.delete(outage.dlq)
        return int(re.search(r"peak (\d+)", out)[1])

    # The larger one holds 250 MB more.
    assert peak(75_000) < 1.5 * peak(25_000)
