"""One group with its topics, the kpctl processes that ran on them, and what was done to those."""

import math
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from confluent_kafka import TopicPartition
from confluent_kafka.admin import OffsetSpec

from tests.chaos.cluster import SESSION_TIMEOUT, SIGN_IN
from tests.chaos.records import RETRIES, SIZE_LIMIT
from tests.support.plain import unique

PARTITIONS = 4
PATIENCE = 400
"""Seconds. A command that takes longer is hung."""

_ROOT = Path(__file__).parents[2]
_CLASSIC = f"-Xsession.timeout.ms={SESSION_TIMEOUT * 1000} -Xheartbeat.interval.ms=500"
STYLES = {
    "eager": f"{_CLASSIC} -Xpartition.assignment.strategy=range --backoff 200ms"
    " --handler tests.chaos.handlers:handle",
    "cooperative": f"{_CLASSIC} -Xpartition.assignment.strategy=cooperative-sticky --backoff 1ms"
    " --handler tests.chaos.handlers:handle --retry-mode blocking --concurrency 4",
    "kip-848": "-Xgroup.protocol=consumer --backoff 200ms --handler-timeout 500ms"
    " --handler tests.chaos.handlers:handle_async --concurrency 8",
}


@dataclass
class Spell:
    """A time in which a crash or an outage can make calls repeat."""

    start: float = field(default_factory=time.time)
    end: float = math.inf


class Process:
    def __init__(self, lane, arguments, stem):
        self.arguments = [str(argument) for argument in arguments]
        self.out, self.err, self.calls = map(stem.with_suffix, (".out", ".err", ".calls"))
        self.witnessed = dict(lane.witnessed)
        """Every dead letter below these offsets was there before the process began."""
        self.signals, self.spells = [], []
        self.hung = False
        self.began, self.ended = time.time(), None
        with self.out.open("wb") as out, self.err.open("wb") as err:
            self._popen = subprocess.Popen(
                [sys.executable, "-m", *lane.program, *self.arguments, *SIGN_IN],
                cwd=lane.folder,
                env={**lane.env, "CHAOS_CALL_LOG": str(self.calls)},
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
            )
        self.pid = self._popen.pid

    def __str__(self):
        return f"`kpctl {' '.join(self.arguments[:2])}` ({self.err})"

    @property
    def code(self):
        if self._popen.poll() is not None:
            self.ended = self.ended or time.time()
        return self._popen.returncode

    def send(self, number):
        """Whether the process was still there to be hit."""
        if self.code is not None:
            return False
        self.signals.append(number)
        if number in (signal.SIGKILL, signal.SIGSTOP):
            self.spells.append(Spell())
        elif number == signal.SIGCONT:
            self.spells[-1].end = time.time()
        self._popen.send_signal(number)
        return True

    def wait(self):
        with suppress(subprocess.TimeoutExpired):
            self._popen.wait(PATIENCE)
        self.hung = self.send(signal.SIGKILL) or self.hung
        self._popen.wait()
        return self.code

    def succeed(self):
        assert self.wait() == 0, f"{self} exited with {self.code}: {self.err.read_text()[-2000:]}"


class Lane:
    def __init__(self, brokers, style, folder, program=("kpctl",)):
        self._brokers, kafka = brokers, brokers.plain
        self.style, self.program = style, program
        self.blocking = "blocking" in STYLES[style]
        self.group = unique(style)
        self.topic = kafka.create("orders", PARTITIONS, {"max.message.bytes": str(SIZE_LIMIT)})
        self.retry = f"{self.group}-{self.topic}-retry"
        self.dlq = f"{self.group}-{self.topic}-deadletter"
        self.ledger = f"{self.dlq}-ledger"
        self.archive = kafka.create("archive", PARTITIONS)
        self.partitions = PARTITIONS
        self.folder = folder / self.group
        self.folder.mkdir(parents=True)
        unset = ("KPCTL_", "XDG_", "PYTHONDONTWRITEBYTECODE")
        self.env = {
            **{name: value for name, value in os.environ.items() if not name.startswith(unset)},
            "HOME": str(self.folder),
            "PYTHONPATH": str(_ROOT),
            "KPCTL_BOOTSTRAP": brokers.address("SASL"),
        }
        self.sent = 0
        self.letters = {}
        """Every dead letter that the witness saw, by partition and offset. Purges delete them."""
        self.witnessed = {}
        self.ledger_writes = 0
        self.processes, self.spells, self.faults = [], [], []
        self.resets = []
        self.replayed_all = False
        self._numbers = count()

    @property
    def kafka(self):
        return self._brokers.plain

    def prepare(self):
        """kpctl makes its own topics. The ledgers are made here, so that they can be watched."""
        self.consume("--until-drained", "--timeout", "2m").succeed()
        for topic in (self.dlq, self.archive):
            self.kafka.create(name=f"{topic}-ledger", partitions=1, config={"retention.ms": "-1"})

    def log_starts(self):
        asked = {TopicPartition(self.dlq, n): OffsetSpec.earliest() for n in range(PARTITIONS)}
        answers = self.kafka.admin.list_offsets(asked)
        starts = {place.partition: answer.result().offset for place, answer in answers.items()}
        assert min(starts.values()) >= 0, "a leader did not answer"
        return starts

    def start(self, *arguments):
        process = Process(self, arguments, self.folder / f"{next(self._numbers):04}")
        self.processes.append(process)
        return process

    def consume(self, *more):
        flags = ["-t", self.topic, "-g", self.group, "--retries", RETRIES]
        return self.start("consume", *flags, *STYLES[self.style].split(), *more)

    def note(self, fault):
        self.faults.append(fault)
        with (self.folder / "faults.log").open("a") as log:
            print(f"{time.time():.3f} {fault}", file=log)

    @contextmanager
    def troubled(self):
        self.spells.append(spell := Spell())
        try:
            yield
        finally:
            spell.end = time.time()

    def close(self):
        for process in self.processes:
            process.send(signal.SIGKILL)
            process.wait()
