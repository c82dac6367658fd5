"""Every block of every page runs or loads, on the broker that `make broker` starts."""

import json
import os
import re
import subprocess
import sys
import tomllib
import uuid

import pytest

from tests.support.availability import unavailable
from tests.support.broker import free_port
from tests.support.cli import KPCTL, Cli
from tests.support.letters import letter
from tests.support.manual import PAGES, ROOT, blocks, renamed
from tests.support.plain import PlainKafka
from tests.support.pubsub import own_pubsub
from tests.support.registry import LocalRegistry
from tests.support.watching import receiver

STORIES = {"ci.md", "incident-outage.md", "incident-poison.md"}
"""test_incidents.py runs these in the situations that they describe."""
WORDS = ("orders", "billing", "archive", "refunds", "invoices", "staging", "jobs")
"""Each page gets its own spelling of these, in its topics, groups, files and variables."""
TOPICS = ("orders", "refunds", "invoices", "staging-deadletter", "orders-dlt", "orders-dead")
SCHEMA = {
    "type": "record",
    "name": "Order",
    "fields": [
        {"name": "id", "type": ["string", "long"]},
        {"name": "customer", "type": "string", "default": ""},
        {"name": "currency", "type": "string"},
        {"name": "total", "type": "long", "default": 0},
        {"name": "test", "type": "boolean", "default": False},
    ],
}
# What would never end is told to, and what would change this checkout only shows that it could.
SHELL = f"""set -euo pipefail
kpctl() {{
    case ${{1-}} in
        "") command kpctl dlq browse ;;
        consume) command kpctl "$@" --until-drained ;;
        *) command kpctl "$@" ;;
    esac
}}
make() {{ command make --dry-run --directory '{ROOT}' "$@"; }}
pip() (
    cd '{ROOT}'
    [[ $* != *git+* || -e .git ]] || return 0
    said=$('{sys.executable}' -m pip "$@" --dry-run --no-deps --no-index --no-build-isolation 2>&1)
    [[ $said == *"Would install kpctl"* ]]
)
"""


@pytest.fixture(scope="module")
def kafka():
    """A broker of its own, since some commands look at every topic."""
    command = [sys.executable, "-m", "tests.support.broker"]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as broker:
        try:
            if not (line := broker.stdout.readline()):
                unavailable("the broker did not start")
            yield PlainKafka(line.strip().removeprefix("export KPCTL_BOOTSTRAP="))
        finally:
            broker.terminate()


class Reader:
    """Someone at a shell, in a copy of examples/. `names` point a page at this test's servers."""

    def __init__(self, cli, names):
        self.cli, self.names = cli, names
        cli.env["PATH"] = f"{KPCTL.parent}{os.pathsep}{cli.env['PATH']}"
        for example in filter(os.path.isfile, (ROOT / "examples").iterdir()):
            cli.write(renamed(example.name, names), example.read_text()).chmod(0o755)

    def shell(self, script):
        return self._run("bash", "-c", SHELL + script)

    def follow(self, page):
        found = blocks(page, self.names)
        for language, text in sorted(found, key=lambda block: block[0] != "toml"):
            getattr(self, f"_{language}")(text)

    def _sh(self, text):
        self.shell(text)

    def _console(self, text):
        self.shell("\n".join(re.findall(r"^\$ (.*)", text, re.MULTILINE)))

    def _json(self, text):
        json.loads(text)

    def _text(self, _):
        pass

    def _python(self, text):
        self.cli.write("example.py", text.replace(".run()", ".run(until_drained=True)"))
        self._run(sys.executable, "example.py")
        if "def handle(" in text:
            assert self._consume("--handler example:handle --retries 0")["handled"]

    def _toml(self, text):
        file, content = self.cli.write("kpctl.toml", text), tomllib.loads(text)
        self.cli.env |= dict.fromkeys(re.findall(r"\$\{(\w+)\}", text), "hunter2")
        for flags in [f"--profile {name}" for name in content.get("profiles", ())] or [""]:
            assert "hunter2" not in self.shell(f"kpctl config show {flags}")
        if "consume" in content:
            self.shell("kpctl consume")
        elif "telemetry" in content:
            self._consume("--exec true")
        elif "dialects" in content:
            self.shell(renamed("kpctl dlq stats orders-dlt", self.names))
        # The page's other blocks may need the file, but must never sign in as its examples do.
        if not content.keys() & {"profiles", "registry"}:
            file.unlink()

    def _consume(self, flags):
        command = f"kpctl consume -t {self.names['orders']} -g {uuid.uuid4()} -o jsonl {flags}"
        return json.loads(self.shell(command).splitlines()[-1])

    def _run(self, *command):
        done = subprocess.run(
            command,
            cwd=self.cli.folder,
            env=self.cli.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=200,
        )
        assert done.returncode == 0, f"{command[-1].removeprefix(SHELL)}{done.stdout}{done.stderr}"
        return done.stdout


def test_a_newcomer_can_follow_the_readme(kafka, tmp_path):
    (tmp_path / "examples").symlink_to(".")
    (tmp_path / ".venv/bin").mkdir(parents=True)
    (tmp_path / ".venv/bin/activate").touch()
    Reader(Cli(tmp_path), {"localhost:9092": kafka.bootstrap}).follow("README.md")
    orders = [json.loads(message.value())["id"] for message in kafka.read("orders")]
    assert sorted(orders) == ["o-1", "o-2", "o-3", "o-3", "o-4", "o-5", "o-6"]


@pytest.fixture
def reader(kafka, tmp_path):
    with LocalRegistry() as registry, receiver() as collector:
        suffix = uuid.uuid4().hex[:8]
        names = {word: f"{word}_{suffix}" for word in WORDS} | {
            "localhost:9092": kafka.bootstrap,
            "http://localhost:8081": registry.url,
            "http://localhost:4318": collector.url,
            "9090": str(free_port()),
            "$PWD": str(ROOT),
        }
        yield Reader(Cli(tmp_path, kafka.bootstrap), names)


def set_the_scene(reader, kafka):
    """Billing has consumed the example orders, and one timed out."""
    names = reader.names
    for topic in TOPICS:
        kafka.create(name=renamed(topic, names), partitions=1)
    orders, billing = names["orders"], names["billing"]
    dead = kafka.create(name=f"{billing}-{orders}-deadletter", partitions=1)
    kafka.send(dead, [letter(origin=orders, group=billing)])
    kafka.send(renamed("orders-dead", names), [b"{}"])
    kafka.send(orders, (ROOT / "examples/orders.jsonl").read_bytes().splitlines())
    reader.shell(f"kpctl consume -t {orders} -g {billing} --handler {billing}:handle")
    kafka.send(orders, [b'{"id": "o-7", "currency": "EUR", "total": 1}'])


RUNNABLE = [
    page
    for page in PAGES
    if page not in {"README.md", *STORIES} and {kind for kind, _ in blocks(page)} - {"text"}
]


@pytest.mark.parametrize("page", RUNNABLE)
def test_every_block_of_a_page_runs(page, reader, kafka, request):
    if "orders" in str(blocks(page)):
        set_the_scene(reader, kafka)
    if page == "schemas.md":
        reader.cli.write("order.avsc", json.dumps(SCHEMA))
        produce = "kpctl produce -t orders --schema order.avsc orders.jsonl"
        reader.shell(renamed(f"KPCTL_REGISTRY_URL=http://localhost:8081 {produce}", reader.names))
    if page == "pubsub.md":
        server = request.getfixturevalue("pubsub")
        reader.cli.env["PUBSUB_EMULATOR_HOST"] = server.address
        reader.names["projects/shop/subscriptions/jobs"] = server.subscription(
            (ROOT / "examples/orders.jsonl").read_bytes().splitlines()[:2]
        )
    else:
        assert "subscriptions/" not in str(blocks(page)), "it would sign in to Google"
    reader.follow(page)


@pytest.fixture
def pubsub():
    with own_pubsub() as server:
        yield server
