"""Time a consumer from its first record to its last, and check what it did."""

import os
import random
import signal
import statistics
import time
from array import array
from contextlib import contextmanager
from pathlib import Path

from confluent_kafka import TopicPartition
from confluent_kafka.admin import OffsetSpec

from benchmarks.bench import KPCTL, WrongResult, check
from benchmarks.commands import check_copies

LONE_RECORDS, IDLE_SECONDS = 100, 5


def kpctl(handler, *flags):
    calling = ["--handler", f"handlers:{handler}"] if handler else []
    names = ["-t", "{topic}", "-g", "{group}", "--deadletter-topic", "{group}-dead"]
    return [KPCTL, "consume", *names, *calling, *map(str, flags)]


def consume(shape, command, *, dead_letters=False, healthy=1.0, **environment):
    """With `dead_letters`, the time ends once the broker holds one for every record."""

    def run(bench):
        topic, count = bench.topic(shape)
        group = bench.name()
        dead = bench.kafka.create(name=f"{group}-dead", partitions=shape.partitions)
        with _member(bench, command, topic, group, **environment) as process:
            if dead_letters:
                _wait(process, lambda: _length(bench, dead, shape.partitions) >= count, 0.02)
                stored = time.monotonic()
            _wait(process, lambda: sum(bench.kafka.committed(group, topic).values()) == count)
        first, last = bench.apart(check_calls, bench.folder, group, count, shape.keys)
        if dead_letters:
            check_copies(bench, dead, count)
        seconds = (stored if dead_letters else last) - first
        return process.figures | {"/s": count * healthy / seconds}

    return run


def idle(command):
    """Sends one record at a time to a consumer that has nothing else to do."""

    def run(bench):
        topic, group = bench.kafka.create(name=bench.name(), partitions=6), bench.name()
        producer, chance, sent = bench.kafka.producer({"linger.ms": 0}), random.Random(1), []

        def send():
            sent.append(time.monotonic())
            producer.produce(topic, b'{"id":%d}' % (len(sent) - 1))
            producer.flush()
            time.sleep(chance.uniform(0.02, 0.06))

        def caught_up():
            return sum(bench.kafka.committed(group, topic).values()) == len(sent)

        with _member(bench, command, topic, group) as process:
            send()
            _wait(process, caught_up)
            before = _cpu_seconds(process)
            time.sleep(IDLE_SECONDS)
            busy = (_cpu_seconds(process) - before) / IDLE_SECONDS
            for _ in range(LONE_RECORDS):
                send()
            _wait(process, caught_up)
        ((ids, times),) = _calls(bench.folder, group)
        check("records handled", sorted(ids), list(range(len(sent))))
        delay = statistics.median(at - sent[n] for n, at in zip(ids, times, strict=True))
        return {"ms": delay * 1000, "% CPU": busy * 100}

    return run


@contextmanager
def _member(bench, command, topic, group, **environment):
    command = [str(word).format(topic=topic, group=group) for word in command]
    names = {"BENCH_TOPIC": topic, "BENCH_GROUP": group, "BENCH_DEADLETTER": f"{group}-dead"}
    with bench.running(command, **names, **environment) as process:
        yield process
        os.kill(process.pid, signal.SIGTERM)  # `terminate` might reap it, and lose its usage


def _wait(process, condition, interval=0.2):
    while not condition():
        if process.poll() is not None:
            raise WrongResult("the consumer ended early")
        time.sleep(interval)


def _length(bench, topic, partitions):
    wanted = {TopicPartition(topic, p): OffsetSpec.latest() for p in range(partitions)}
    ends = bench.kafka.admin.list_offsets(wanted).values()
    # A new topic has no leader for a moment.
    return sum(end.result().offset for end in ends if not end.exception())


def _cpu_seconds(process):
    ticks = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


def _calls(folder, group):
    """The ids that each process handled, in order, and when."""
    for file in folder.glob(f"{group}.*.calls"):
        log = file.read_bytes()
        file.unlink()
        yield array("q", log[: len(log) // 2]), array("d", log[len(log) // 2 :])


def check_calls(folder, group, count, keys):
    """Returns the times of the first and last calls."""
    logs = list(_calls(folder, group))
    handled = [number for ids, _ in logs for number in ids]
    check("calls, and records handled", (len(handled), len(set(handled))), (count, count))
    violations = (folder / f"{group}.overlap").exists()
    for ids, _ in logs:
        newest = {}
        for number in ids:
            violations += number < newest.get(number % keys, 0)
            newest[number % keys] = number
    check("key-order violations", violations, 0)
    return min(min(times) for _, times in logs), max(max(times) for _, times in logs)
