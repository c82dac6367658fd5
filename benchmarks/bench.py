"""What every job needs: topics with data in them, and programs to time."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import orjson

from benchmarks import data
from tests.support.plain import PlainKafka, unique

HERE = Path(__file__).parent
KPCTL = Path(sys.executable).with_name("kpctl")
LONGEST_RUN = 300
_NOT_INHERITED = ("KPCTL_", "OTEL_", "PYTHON", "QUIX", "Quix")


class WrongResult(Exception):
    pass


def check(what, found, expected):
    if found != expected:
        raise WrongResult(f"{what}: {found!r} instead of {expected!r}")


def script(name, *arguments, environment=None):
    """The command for a contender. `environment` is a folder of build/ that `make bench` fills."""
    python = HERE.parent / "build" / environment / "bin/python" if environment else sys.executable
    return [python, HERE / "contenders" / f"{name}.py", *arguments]


class Bench:
    def __init__(self, bootstrap, folder, scale, services):
        self.kafka = PlainKafka(bootstrap)
        self.folder, self.scale = folder, scale
        self.output = folder / "stdout"
        self._prefix = unique("bench")
        self._loaded = {}
        self._environment = {
            **{k: v for k, v in os.environ.items() if not k.startswith(_NOT_INHERITED)},
            "KPCTL_BOOTSTRAP": bootstrap,
            "PYTHONPATH": str(HERE / "contenders"),
            "XDG_CONFIG_HOME": str(folder),
            "BENCH_SCHEMA": orjson.dumps(data.SCHEMA).decode(),
            **services,
        }

    def name(self):
        return unique(self._prefix)

    def scaled(self, shape):
        """Counts stay multiples of 20, so that each cause's share is exact."""
        count = max(round(shape.count * self.scale / 20), 1) * 20
        return replace(shape, count=count) if shape.scales else shape

    def topic(self, shape):
        """The name of a topic that holds `shape`, loaded once, and its count."""
        shape = self.scaled(shape)
        if shape not in self._loaded:
            name = self.kafka.create(name=self.name(), partitions=shape.partitions)
            self.apart(data.load, self.kafka.bootstrap, name, shape)
            self._loaded[shape] = name
        return self._loaded[shape], shape.count

    def tidy(self, *, everything=False):
        """Deletes what a run wrote. Loaded topics stay for later runs."""
        kept = () if everything else self._loaded.values()
        for topic in self.kafka.admin.list_topics(timeout=30).topics:
            if topic.startswith(self._prefix) and topic not in kept:
                self.kafka.delete(topic)

    def apart(self, function, *arguments):
        """Keeps this process small: a child's peak memory starts at its parent's."""
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            return pool.submit(function, *arguments).result()

    @contextmanager
    def running(self, command, **environment):
        """Leaving waits for the program's success, and sets its `.figures`."""
        errors = self.folder / "stderr"
        with self.output.open("wb") as out, errors.open("wb") as err:
            began = time.perf_counter()
            process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                cwd=self.folder,
                env=self._environment | environment,
                start_new_session=True,
            )
        watchdog = threading.Timer(LONGEST_RUN * max(self.scale, 1), _kill, [process])
        watchdog.start()
        try:
            yield process
            if process.returncode is None:
                _, status, usage = os.wait4(process.pid, 0)
                process.returncode = os.waitstatus_to_exitcode(status)
                process.figures = {
                    "ms": (time.perf_counter() - began) * 1000,
                    "MB": usage.ru_maxrss * 1024 / 1e6,
                    "CPU s": usage.ru_utime + usage.ru_stime,
                }
        finally:
            watchdog.cancel()
            if process.poll() is None:
                _kill(process)
                process.wait()
            elif process.returncode:
                said = errors.read_text(errors="replace").strip()[-400:]
                raise WrongResult(f"exit {process.returncode}: {said}")

    def run(self, command, count=None, **environment):
        """Times the whole program, start-up included."""
        with self.running(command, **environment) as process:
            pass
        rate = {"/s": count / process.figures["ms"] * 1000} if count else {}
        return process.figures | rate


def _kill(process):
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
