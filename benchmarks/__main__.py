"""Measure kpctl beside its peers on real Kafka, and print Markdown. See docs/performance.md."""

import argparse
import os
import platform
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import orjson

from benchmarks.bench import HERE, Bench, script
from benchmarks.data import SCHEMA
from benchmarks.goals import HEADING
from benchmarks.jobs import TABLES
from tests.support.broker import LocalKafka, resolve_jars
from tests.support.registry import LocalRegistry

PACKAGES = {
    None: ["kpctl", "confluent-kafka", "msgspec", "typer"],
    "peers": ["sentry-arroyo", "faststream", "aiokafka", "confluent-kafka"],
    "quix": ["quixstreams", "confluent-kafka"],
}


class SpanSink(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass


def open_bench(stack, scale):
    given = os.environ.get("KPCTL_TEST_BOOTSTRAP")
    bootstrap = given or stack.enter_context(LocalKafka(heap="2g")).address()
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="kpctl-bench-")))
    (folder / "order.avsc").write_bytes(orjson.dumps(SCHEMA))
    registry = stack.enter_context(LocalRegistry())
    registry.add("orders-value", SCHEMA)
    sink = HTTPServer(("127.0.0.1", 0), SpanSink)
    threading.Thread(target=sink.serve_forever, daemon=True).start()
    services = {
        "KPCTL_REGISTRY_URL": registry.url,
        "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{sink.server_port}",
        "OTEL_TRACES_EXPORTER": "none",
    }
    bench = Bench(bootstrap, folder, scale, services)
    stack.callback(bench.tidy, everything=True)
    return bench


def describe_machine():
    def said(*command):
        return subprocess.run(command, capture_output=True, text=True, cwd=HERE).stdout.strip()

    cpu = re.search(r"model name\s*: (.*)|$", Path("/proc/cpuinfo").read_text())[1]
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    cores = len(os.sched_getaffinity(0))
    print(f"- {cpu or platform.machine()}, {cores} cores, {memory:.0f} GiB of memory, Linux")
    if "KPCTL_TEST_BOOTSTRAP" in os.environ:
        print("- The cluster at KPCTL_TEST_BOOTSTRAP")
    else:
        version = next(resolve_jars().glob("kafka_*.jar")).stem.partition("-")[2]
        print(f"- Apache Kafka {version}: one node, on the same cores")
    kcat = re.search(r"Version (\S+)", said("kcat", "-V"))[1]
    print(f"- Python {platform.python_version()}, kcat {kcat}, {said('jq', '--version')}")
    for environment, names in PACKAGES.items():
        python = script("", environment=environment)[0]
        code = f"from importlib.metadata import version as v; print(*map(v, {names}))"
        versions = zip(names, said(python, "-c", code).split(), strict=True)
        print("-", ", ".join(map(" ".join, versions)))


def main():
    names = [name for table, jobs in TABLES.items() for name in (table, *jobs)]
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"tables or jobs: {', '.join(names)}")
    parser.add_argument("--scale", type=float, default=1, help="multiplies every record count")
    parser.add_argument("--rounds", type=int, help="instead of each job's own number")
    parser.add_argument("--cpu", action="store_true", help="show CPU time, for a busy machine")
    given = parser.parse_args()
    if unknown := set(given.names) - set(names):
        parser.error(f"no such job: {', '.join(sorted(unknown))}")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.stdout.reconfigure(line_buffering=True)
    describe_machine()
    print(f"- Scale {given.scale:g}; load average {os.getloadavg()[0]:.1f} at the start")
    failed = False
    with ExitStack() as stack:
        bench = open_bench(stack, given.scale)
        for table, jobs in TABLES.items():
            wanted = jobs if table in given.names or not given.names else given.names
            if chosen := {name: job for name, job in jobs.items() if name in wanted}:
                print(f"\n### {table.capitalize()}\n\n{HEADING}")
            for name, job in chosen.items():
                began = time.monotonic()
                try:
                    print(job.row(job.measure(bench, given.rounds), ["CPU s"] * given.cpu))
                except Exception as error:
                    failed = True
                    reason = " ".join([*getattr(error, "__notes__", ()), *repr(error).split()])
                    print(f"| {job.title} | **failed** {reason.replace('|', '/')} | |")
                print(f"{name} took {time.monotonic() - began:.0f} s", file=sys.stderr)
    sys.exit(failed)


if __name__ == "__main__":
    main()
