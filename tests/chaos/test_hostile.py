"""Input made to break kpctl's parsers or to use up its memory."""

import gzip
import json
import re
import resource
import subprocess
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kpctl.dlq.archive.lines import Malformed, decode_line
from kpctl.dlq.queue import DeadLetterQueue
from kpctl.dlq.replay.planning import plan_replay
from kpctl.dlq.replay.running import run_replay
from kpctl.dlq.selection import Selection
from kpctl.errors import UsageError
from kpctl.headers import OWN
from kpctl.units import to_seconds
from tests.support.outage import Outage

MEMORY_CAP = 600_000_000
DEEP = [b"[" * 400_000 + b"]" * 400_000, b'{"a":' * 150_000 + b"1" + b"}" * 150_000]
LINE = {
    "format": 1,
    "topic": "t",
    "topic_id": "x",
    "partition": 0,
    "offset": 5,
    "state": "open",
    "timestamp": "2027-01-02T10:00:00.000Z",
    "key_b64": None,
    "value_b64": "eA==",
    "headers_b64": [["a", "eA=="]],
}
ODD_NUMBERS = [-1, 0, 2**31, 2**63 - 1, 2**63, 2**64 - 1, 253402300800000, 10**30]
ODD_TEXTS = [b"", b"\xff", b"-1", b"1.5", b" 1", b"\0", b":::", b"x:1:" + b"9" * 30, b"9" * 5000]
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.sampled_from(ODD_NUMBERS) | st.floats() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=2),
    max_leaves=5,
)


@pytest.fixture
def capped(cli):
    """Runs a command with a limit on its memory, and gives its exit code, output and errors."""

    def run(*arguments):
        process = cli.start(
            *arguments,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP)),
        )
        out, err = process.communicate(timeout=120)
        assert not re.search(rb"^Traceback|MemoryError", err, re.MULTILINE), err[-2000:]
        return process.returncode, out, err.decode()

    return run


@given(st.text() | st.text("0123456789.-+e _smhdw٣²"))
def test_any_text_is_a_duration_or_a_usage_error(text):
    with suppress(UsageError):
        assert 0 <= to_seconds(text) <= 100 * 366 * 86_400


@given(st.sampled_from(sorted(LINE)), ANY_JSON)
def test_an_export_line_with_any_field_replaced_is_read_or_refused(name, value):
    with suppress(Malformed):
        record = decode_line(json.dumps({**LINE, name: value}))
        assert all(isinstance(part, bytes | None) for part in (record.key, record.value))


def test_extreme_numbers_in_an_export_are_imported_without_harm(kafka, cli):
    topic = kafka.create("dead", 1)
    lines = [{**LINE, name: n} for name in ("partition", "offset") for n in ODD_NUMBERS[2:6]]
    lines += [{**LINE, "timestamp": at} for at in ("9999-12-31T23:59:59Z", "1970-01-01T00:00:00Z")]
    cli("dlq", "import", topic, cli.write("odd", "\n".join(map(json.dumps, lines))), "--yes")
    assert len(kafka.read(topic)) == len(lines)


@pytest.mark.parametrize(
    ("start", "filler"),
    [(b"", b"\0"), (b"", b"\n"), (b"", b"["), ("😀".encode(), b"a"), (b"[", b"[],")],
)
def test_a_gzip_bomb_is_refused_under_a_memory_cap(kafka, cli, capped, start, filler):
    bomb = cli.folder / "bomb.gz"
    bomb.write_bytes(gzip.compress(start) + gzip.compress(filler * (10**7 // len(filler))) * 1000)
    code, _, err = capped("dlq", "import", kafka.create("dead", 1), bomb, "--yes")
    assert (code, "line" in err) == (2, True)


def test_deeply_nested_json_is_refused_by_a_handler_and_survives_every_command(kafka, cli, capped):
    topic = kafka.create("orders", 1)
    kafka.send(topic, DEEP)
    cli.write("billing.py", "def handle(record):\n    record.json()\n")
    consume = ["consume", "-t", topic, "-g", topic, "--handler", "billing:handle"]
    code, out, _ = capped(*consume, "--until-drained", "-o", "json")
    assert (code, json.loads(out)["deadlettered"]) == (0, 2)

    dlq, archive = f"{topic}-{topic}-deadletter", kafka.create("dead", 1)
    code, out, _ = capped("dlq", "list", dlq, "--where", '.value | type == "string"', "-o", "jsonl")
    assert (code, len(out.splitlines())) == (0, 2)
    assert "nested too deeply" in capped("dlq", "show", dlq, "0:0")[1].decode()
    assert capped("dlq", "export", dlq, "--out", "deep.jsonl")[0] == 0
    assert capped("dlq", "import", archive, "deep.jsonl", "--yes")[0] == 0
    assert [message.value() for message in kafka.read(archive)] == DEEP
    assert capped("dlq", "import", archive, cli.write("deep", DEEP[0].decode()), "--yes")[0] == 2


def test_no_forged_header_crashes_a_command_or_stops_the_rest_of_a_replay(kafka, cli):
    outage = Outage(kafka)
    forged = [*ODD_TEXTS, *(b"%d" % number for number in ODD_NUMBERS), None]
    letters = [outage.letter() for _ in range(len(OWN) * len(forged))]
    forgeries = ((name, value) for name in sorted(OWN) for value in forged)
    for letter, (name, value) in zip(letters, forgeries, strict=True):
        letter["headers"] = list({**dict(letter["headers"]), name: value}.items())
    outage.add(*letters)
    assert len(cli("dlq", "list", outage.dlq, "-o", "jsonl").jsonl()) == len(letters)
    for command in (
        ["list"],
        ["stats"],
        ["export", "--out", "forged"],
        ["check", "--max-open", 10**6],
    ):
        cli("dlq", command[0], outage.dlq, *command[1:])
    replay = ["dlq", "replay", outage.dlq, "--all", "--all-groups", "--yes", "-o", "json"]
    result = cli(*replay, expect=5).json()
    assert result["sent"] == len(outage.copies()) >= len(letters) - 2 * len(forged)
    assert result["sent"] + result["failed"] == len(letters)


def test_a_letter_that_arrives_after_the_plan_cannot_steer_a_replay(kafka, cluster):
    outage, elsewhere = Outage(kafka), kafka.create("payouts", 1)
    outage.fail(2)
    with DeadLetterQueue(cluster, outage.dlq) as queue:
        plan = plan_replay(queue, Selection())
        outage.add(outage.letter(origin_topic=elsewhere))
        assert run_replay(queue, plan).sent == 2
    assert kafka.read(elsewhere) == []


def test_a_plan_shows_every_topic_that_forged_origins_name(kafka, cli):
    outage = Outage(kafka)
    others = [kafka.create("payouts", 1) for _ in range(30)]
    outage.add(*(outage.letter(origin_topic=name) for name in others))
    plan = cli("dlq", "replay", outage.dlq, "--all", "--dry-run").out
    assert [name for name in others if name not in plan] == []


@pytest.mark.parametrize("name", ["full.jsonl", "full.jsonl.gz", "-"])
def test_a_full_disk_fails_an_export_with_one_line(kafka, cli, name):
    outage = Outage(kafka)
    outage.fail(3)
    if name != "-":
        (cli.folder / name).symlink_to("/dev/full")
    with open("/dev/full", "wb") as full:  # noqa: PTH123
        export = ["dlq", "export", outage.dlq, "--out", name]
        process = cli.start(*export, stdout=full, stderr=subprocess.PIPE)
        err = process.communicate()[1].decode()
    assert (process.returncode, "Exported" in err) == (5, False), err
    assert "No space left on device" in err.splitlines()[-1]
