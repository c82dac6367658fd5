"""Real Apache Kafka in KRaft mode on loopback. `make broker` runs this module."""

import base64
import fcntl
import hashlib
import os
import random
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import suppress
from itertools import chain
from pathlib import Path

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient, NewTopic
from platformdirs import user_cache_path

POM = Path(__file__).with_name("kafka-pom.xml")
# Below those that the system hands out, or a client could take a node's port while it is down.
_PORTS = iter(random.SystemRandom().sample(range(10_000, 32_000), 22_000))


class BrokerUnavailable(Exception):
    pass


def resolve_jars():
    """The folder of Kafka's jars in the user's cache, filled by Maven on first use."""
    if not shutil.which("java"):
        raise BrokerUnavailable("the test broker needs Java 17 or later, and `java` is not on PATH")
    cache = user_cache_path("kpctl", ensure_exists=True)
    jars = cache / f"kafka-{hashlib.sha256(POM.read_bytes()).hexdigest()[:12]}"
    with (cache / "kafka.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if jars.exists():
            return jars
        if not shutil.which("mvn"):
            raise BrokerUnavailable("the test broker is fetched by Maven, and `mvn` is not on PATH")
        partial = jars.with_suffix(".partial")
        goal = ["dependency:copy-dependencies", "-DincludeScope=runtime"]
        maven = subprocess.run(
            ["mvn", "-q", "-B", "-f", POM, *goal, f"-DoutputDirectory={partial}"],
            capture_output=True,
            text=True,
        )
        if maven.returncode:
            raise BrokerUnavailable(f"Maven could not fetch Kafka: {maven.stdout[-1000:]}")
        return partial.rename(jars)


def free_port(wanted=0):
    for port in chain([wanted] if wanted else [], _PORTS):
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise OSError("no port is free")


class LocalKafka:
    """A cluster whose every node is a broker and a controller.

    `listeners` maps more listener names to security protocols; `address(name)` tells where each is.
    The first node listens on `port`, unless that is taken.
    """

    def __init__(
        self, nodes=1, *, properties=None, listeners=None, format_args=(), heap="1g", port=0
    ):
        self._jars = resolve_jars()
        self._heap = heap
        self._format_args = list(format_args)
        self._overrides = properties or {}
        self._protocols = {"PLAINTEXT": "PLAINTEXT", "CONTROLLER": "PLAINTEXT", **(listeners or {})}
        self.nodes = range(1, nodes + 1)
        self._ports = {node: {name: free_port() for name in self._protocols} for node in self.nodes}
        self._ports[1]["PLAINTEXT"] = free_port(port)
        self.folder = Path(tempfile.mkdtemp(prefix="kpctl-kafka-"))
        self.processes = {}

    def address(self, listener="PLAINTEXT"):
        return ",".join(f"127.0.0.1:{ports[listener]}" for ports in self._ports.values())

    def __enter__(self):
        cluster_id = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
        try:
            for node in self.nodes:
                lines = (f"{name}={value}\n" for name, value in self._properties(node).items())
                self._file(node).write_text("".join(lines))
                arguments = [f"--cluster-id={cluster_id}", "-c", self._file(node)]
                self.run_tool("kafka.tools.StorageTool", "format", *arguments, *self._format_args)
                self.start_node(node)
            self.wait_until_ready()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for node in list(self.processes):
            self.kill_node(node)
        shutil.rmtree(self.folder, ignore_errors=True)

    def run_tool(self, *arguments):
        tool = subprocess.run(
            [*self._java("-XX:TieredStopAtLevel=1"), *arguments], capture_output=True, text=True
        )
        if tool.returncode:
            raise BrokerUnavailable(f"{arguments[0]} failed: {tool.stdout}{tool.stderr}")

    def start_node(self, node):
        with (self.folder / f"{node}.log").open("ab") as log:
            self.processes[node] = subprocess.Popen(
                [*self._java(f"-Xmx{self._heap}"), "kafka.Kafka", self._file(node)],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def kill_node(self, node):
        process = self.processes.pop(node)
        process.kill()
        process.wait()

    def freeze_node(self, node):
        process = self.processes[node]
        process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, process.pid, os.WSTOPPED)  # until then, its threads can still answer

    def thaw_node(self, node):
        self.processes[node].send_signal(signal.SIGCONT)

    def wait_until_ready(self, timeout=180):
        admin = AdminClient({"bootstrap.servers": self.address(), "log_level": 0})
        deadline = time.monotonic() + timeout
        while time.monotonic() < deadline:
            for node, process in self.processes.items():
                if process.poll() is not None:
                    log = (self.folder / f"{node}.log").read_text()
                    raise BrokerUnavailable(f"Kafka node {node} exited: {log[-3000:]}")
            try:
                if len(admin.list_topics(timeout=1).brokers) >= len(self.processes):
                    return
            except KafkaException:
                pass
            time.sleep(0.1)
        raise BrokerUnavailable(f"Kafka did not start within {timeout} s")

    def _java(self, *options):
        quiet = "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"
        return ["java", *options, "-XX:+UseSerialGC", quiet, "-cp", f"{self._jars}/*"]

    def _file(self, node):
        return self.folder / f"{node}.properties"

    def _properties(self, node):
        urls = {name: f"{name}://127.0.0.1:{port}" for name, port in self._ports[node].items()}
        voters = (f"{n}@127.0.0.1:{ports['CONTROLLER']}" for n, ports in self._ports.items())
        copies = len(self.nodes)
        in_sync = copies // 2 + 1
        return {
            "process.roles": "broker,controller",
            "node.id": node,
            "controller.quorum.voters": ",".join(voters),
            "controller.listener.names": "CONTROLLER",
            "inter.broker.listener.name": "PLAINTEXT",
            "listeners": ",".join(urls.values()),
            "advertised.listeners": ",".join(urls.values()),
            "listener.security.protocol.map": ",".join(map(":".join, self._protocols.items())),
            "log.dirs": self.folder / f"data-{node}",
            "default.replication.factor": copies,
            "min.insync.replicas": in_sync,
            "offsets.topic.replication.factor": copies,
            "offsets.topic.num.partitions": 3,
            "transaction.state.log.replication.factor": copies,
            "transaction.state.log.min.isr": in_sync,
            "transaction.state.log.num.partitions": 3,
            "transaction.abort.timed.out.transaction.cleanup.interval.ms": 1000,
            "group.initial.rebalance.delay.ms": 0,
            "group.min.session.timeout.ms": 1000,
            "group.consumer.min.heartbeat.interval.ms": 500,
            "group.consumer.heartbeat.interval.ms": 500,
            # Each partition maps its index files whole, and tests make thousands of partitions.
            "log.index.size.max.bytes": 1 << 20,
            "log.cleaner.dedupe.buffer.size": 1 << 24,
            # Left on, so that a test notices a command that creates a topic by accident.
            "auto.create.topics.enable": "true",
            **self._overrides,
        }


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        print("Starting Kafka, which Maven fetches the first time...", file=sys.stderr)
        with LocalKafka(heap="2g", port=int(sys.argv[1]) if sys.argv[1:] else 0) as kafka:
            admin = AdminClient({"bootstrap.servers": kafka.address(), "log_level": 0})
            admin.create_topics([NewTopic("orders", 3, 1)])["orders"].result()
            print("It is up, with a topic `orders`. Ctrl-C deletes it all.", file=sys.stderr)
            print(f"export KPCTL_BOOTSTRAP={kafka.address()}")
            print(f"export KPCTL_TEST_BOOTSTRAP={kafka.address()}", flush=True)
            kafka.processes[1].wait()
    except KeyboardInterrupt:
        pass
    except BrokerUnavailable as error:
        raise SystemExit(str(error)) from None
