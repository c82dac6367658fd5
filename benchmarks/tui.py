"""Measure `kpctl dlq browse` on a terminal: first rows, key latency during the scan, and memory.

    python benchmarks/tui.py 1000000            # fills a topic, and deletes it afterwards
    python benchmarks/tui.py --topic NAME       # a topic that exists

The cluster is KPCTL_BOOTSTRAP. The result is one JSON object.
"""

import argparse
import fcntl
import json
import os
import pty
import random
import re
import select
import statistics
import struct
import subprocess
import sys
import termios
import time
import uuid
from contextlib import contextmanager, nullcontext
from pathlib import Path

from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient, NewTopic

COLUMNS, LINES = 160, 48
STARTS = 5
KEYS = [b"j"] * 4 + [b"\x1b[6~"]
"""Down four times, then Page Down, which redraws the whole table."""
KEY_INTERVAL = 0.1
EMPTY_APP = """
from textual.app import App
from textual.widgets import Static

class Empty(App):
    BINDINGS = [("q", "quit")]

    def compose(self):
        yield Static("ready")

Empty().run()
"""
ERRORS = [
    ("OperationalError", "connection to server at 10.0.3.{n}, port 5432 failed: timeout expired"),
    ("TimeoutError", "payment gateway did not answer for order {n} within 30s"),
    ("KeyError", "'currency'"),
    ("ValueError", "order {n} has a negative total"),
]
FRAME = '  File "/app/billing/step{n}.py", line {n}1, in charge\n    return gateway.charge(order)\n'
POSITION = rb"([\d,]+) of [\d,]+"


class Terminal:
    """A program on a pseudo-terminal."""

    def __init__(self, *command):
        self._master, slave = pty.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("HHHH", LINES, COLUMNS, 0, 0))
        settings = {
            "TERM": "xterm-256color",
            "COLUMNS": str(COLUMNS),
            "LINES": str(LINES),
            "PYTHONDONTWRITEBYTECODE": "",  # as in an installed copy
        }
        self.began = time.perf_counter()
        self._process = subprocess.Popen(
            command,
            stdin=slave,
            stdout=slave,
            stderr=slave,
            env={**os.environ, **settings},
            start_new_session=True,
        )
        os.close(slave)
        self._output = b""
        self.scan_ended = None

    def press(self, key):
        self._output = b""
        os.write(self._master, key)

    def wait_for(self, pattern, accept=bool, timeout=60):
        """The first acceptable match in what was drawn since the last key, or None."""
        deadline = time.perf_counter() + timeout
        while (left := deadline - time.perf_counter()) > 0:
            if select.select([self._master], [], [], left)[0]:
                self._output += os.read(self._master, 1 << 16)
                if not self.scan_ended and "✓ complete".encode() in self._output:
                    self.scan_ended = time.perf_counter()
                if found := next(filter(accept, re.finditer(pattern, self._output)), None):
                    return found
        return None

    def quit(self):
        """Returns the peak resident memory, in MB."""
        self.press(b"q")
        try:
            while os.read(self._master, 1 << 16):
                pass
        except OSError:  # how Linux reports the end
            pass
        os.close(self._master)
        peak = os.wait4(self._process.pid, 0)[2].ru_maxrss
        return peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024)


def seconds_to_draw(command, pattern):
    terminal = Terminal(*command)
    assert terminal.wait_for(pattern), f"{command} drew no {pattern}"
    seconds = time.perf_counter() - terminal.began
    terminal.quit()
    return seconds


def number(found):
    return int(found[1].replace(b",", b""))


def browse_during_scan(command):
    terminal = Terminal(*command)
    assert terminal.wait_for(POSITION)
    terminal.press(b"G")
    assert terminal.wait_for(rb"(\d+) of \1\b")
    terminal.press(b"\r")
    assert terminal.wait_for(b"Records")
    terminal.press(b"g")
    latencies = []
    position = 1
    while not terminal.scan_ended:
        # Rows that load above the cursor change its number too, so those are taken in first.
        while found := terminal.wait_for(
            POSITION, lambda f, at=position: number(f) > at, KEY_INTERVAL
        ):
            position = number(found)
        began = time.perf_counter()
        terminal.press(KEYS[len(latencies) % len(KEYS)])
        found = terminal.wait_for(POSITION, lambda f, at=position: number(f) > at)
        assert found, "a key got no answer"
        if number(found) - position < LINES and not terminal.scan_ended:
            latencies.append((time.perf_counter() - began) * 1000)
        position = number(found)
    return latencies, terminal.scan_ended - terminal.began, terminal.quit()


@contextmanager
def filled_topic(count):
    settings = {"bootstrap.servers": os.environ["KPCTL_BOOTSTRAP"]}
    admin, topic = AdminClient(settings), f"bench-{uuid.uuid4().hex[:8]}-deadletter"
    admin.create_topics([NewTopic(topic, 6)])[topic].result()
    try:
        fill(Producer({**settings, "compression.type": "lz4", "linger.ms": 50}), topic, count)
        yield topic
    finally:
        admin.delete_topics([topic])[topic].result()


def fill(producer, topic, count):
    """Each dead letter has a trace of 1.5 KB."""
    chance = random.Random(1)
    trace = "Traceback (most recent call last):\n" + "".join(FRAME.format(n=n) for n in range(17))
    for n in range(count):
        kind, message = chance.choices(ERRORS, (80, 15, 4, 1))[0]
        headers = {
            "kp-origin-topic": "orders",
            "kp-origin-partition": str(n % 6),
            "kp-origin-offset": str(n // 6),
            "kp-group": "billing",
            "kp-attempts": "4",
            "kp-error-type": kind,
            "kp-error-message": message.format(n=n),
            "kp-error-trace": trace,
        }
        key = str(uuid.UUID(int=chance.getrandbits(128)))
        value = json.dumps({"id": n, "customer": key, "total": n % 997, "currency": "EUR"})
        producer.produce(topic, value, key, partition=n % 6, headers=headers)
        if n % 20_000 == 0:
            producer.flush()
    assert producer.flush(60) == 0


def measure(topic):
    command = [Path(sys.executable).with_name("kpctl"), "dlq", "browse", topic, "--read-only"]
    empty, first = [], []
    for _ in range(STARTS):
        empty.append(seconds_to_draw([sys.executable, "-c", EMPTY_APP], b"ready"))
        first.append(seconds_to_draw(command, POSITION))
    latencies, scan, memory = browse_during_scan(command)
    if len(latencies) < 10:
        sys.exit("The scan ended before ten keys were timed: use a larger topic.")
    return {
        "empty_app_s": round(statistics.median(empty), 3),
        "first_rows_s": round(statistics.median(first), 3),
        "first_rows_ratio": round(statistics.median(first) / statistics.median(empty), 2),
        "keys_timed": len(latencies),
        "key_median_ms": round(statistics.median(latencies), 1),
        "key_p95_ms": round(statistics.quantiles(latencies, n=20, method="inclusive")[-1], 1),
        "key_worst_ms": round(max(latencies), 1),
        "scan_s": round(scan, 1),
        "peak_mb": round(memory),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    source = parser.add_mutually_exclusive_group()
    source.add_argument("count", nargs="?", type=int, default=1_000_000)
    source.add_argument("--topic")
    given = parser.parse_args()
    with nullcontext(given.topic) if given.topic else filled_topic(given.count) as name:
        print(json.dumps(measure(name), indent=2))
