"""Time a command from start to exit, and check its answer or what it wrote.

In a command, `{topic}` is the topic that holds the job's data.
"""

import gzip
import re
import subprocess
from dataclasses import replace

import orjson
from confluent_kafka import ConsumerGroupTopicPartitions, TopicPartition

from benchmarks import data
from benchmarks.bench import KPCTL, check

# Debian's kcat has no fetch.queue.backoff.ms. A queue that never fills does as well.
KCAT = (
    "kcat -C -e -q -b $KPCTL_BOOTSTRAP -X fetch.wait.max.ms=10"
    " -X queued.min.messages=10000000 -X queued.max.messages.kbytes=2000000"
)


def dlq(command, *flags):
    return [KPCTL, "dlq", command, "{topic}", *flags]


def pipe(rest):
    return ["bash", "-o", "pipefail", "-c", f"{KCAT} -J -t {{topic}} | {rest}"]


def lines(file):
    with (gzip.open if file.suffix == ".gz" else open)(file, "rb") as found:
        return sum(1 for _ in found)


def field(name):
    def read_field(file):
        """By pattern, since a million causes would make this process large."""
        with file.open() as text:
            return int(re.search(rf'"{name}": ?(\d+)', text.read(2000))[1])

    return read_field


def total(file):
    """Of the number that begins each line."""
    return sum(int(line.split()[0]) for line in file.read_text().splitlines())


def read(shape, command, answer=lines, *, share=1.0, ledger=0):
    """`answer` counts what the command printed, which should be `share` of the topic."""

    def run(bench):
        topic, count = bench.topic(shape)
        marked = min(ledger, count // 2)
        if marked:
            name = bench.kafka.create(name=f"{topic}-ledger", partitions=1)
            bench.apart(data.load, bench.kafka.bootstrap, name, data.Ledger(marked))
        figures = bench.run(_filled(command, topic), count)
        check("dead letters", answer(bench.output), round(count * share) - marked)
        return figures

    return run


def dialect_lines(dialect):
    def count(file):
        with file.open("rb") as found:
            check("dialect", orjson.loads(found.readline())["dialect"], dialect)
        return lines(file)

    return count


def export(shape, name):
    def run(bench):
        topic, count = bench.topic(shape)
        figures = bench.run(_filled(dlq("export", "--out", name), topic), count)
        check("lines", lines(bench.folder / name), count)
        (bench.folder / name).unlink()
        return figures

    return run


def import_letters(shape):
    def run(bench):
        topic, count = bench.topic(shape)
        bench.run(_filled(dlq("export", "--out", "old.jsonl"), topic))
        copy = bench.kafka.create(name=bench.name(), partitions=shape.partitions)
        figures = bench.run(_filled(dlq("import", "old.jsonl", "--yes"), copy), count)
        (bench.folder / "old.jsonl").unlink()
        check_copies(bench, copy, count)
        return figures

    return run


def replay(shape, command):
    def run(bench):
        topic, count = bench.topic(shape)
        origin = bench.kafka.create(name=f"{topic}-origin", partitions=shape.partitions)
        # A replay is refused unless the group that failed exists.
        group = ConsumerGroupTopicPartitions(f"{topic}-group", [TopicPartition(origin, 0, 0)])
        bench.kafka.admin.alter_consumer_group_offsets([group])[group.group_id].result()
        figures = bench.run(_filled(command, topic), count)
        check_copies(bench, origin, count)
        return figures

    return run


def purge(shape, command):
    """On a topic of its own, since it leaves none for the next run."""

    def run(bench):
        scaled = bench.scaled(shape)
        topic = bench.kafka.create(name=bench.name(), partitions=shape.partitions)
        bench.apart(data.load, bench.kafka.bootstrap, topic, scaled)
        figures = bench.run(_filled(command, topic), scaled.count)
        check("deleted", field("deleted")(bench.output), scaled.count)
        check("records left", bench.kafka.read(topic), [])
        return figures

    return run


def produce(shape, command):
    """The command reads orders.jsonl."""

    def run(bench):
        scaled = bench.scaled(replace(shape, avro=False))
        bench.apart(data.write_lines, bench.folder / "orders.jsonl", scaled)
        topic = bench.kafka.create(name=bench.name(), partitions=shape.partitions)
        figures = bench.run(_filled(command, topic), scaled.count)
        check_copies(bench, topic, scaled.count, avro=shape.avro)
        return figures

    return run


def start(command, expected, shape=None, **environment):
    """A short command, whose output should contain `expected`."""

    def run(bench):
        figures = bench.run(_filled(command, shape and bench.topic(shape)[0]), **environment)
        check(f"{expected!r} in the output", expected in bench.output.read_text(), True)
        return figures

    return run


def check_copies(bench, topic, count, *, avro=False):
    """The topic holds each order exactly once. kcat reads it, so that kpctl does not."""
    values = f"{KCAT} -t {topic} -f '%s\\n'"
    # An Avro order is known by its random note, and a JSON one by its id.
    ids = "grep -aoE '[0-9a-f]{100,}'" if avro else "cut -d, -f1"
    tally = "awk '!seen[$0]++ {distinct++} END {print NR, distinct}'"
    environment = f"export LC_ALL=C KPCTL_BOOTSTRAP={bench.kafka.bootstrap}"
    found = subprocess.check_output(f"{environment}; {values} | {ids} | {tally}", shell=True)
    check("copies, and distinct ones", found.decode().split(), [str(count)] * 2)


def _filled(command, topic):
    return [str(word).replace("{topic}", topic or "") for word in command]
