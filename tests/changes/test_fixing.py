import pytest

from kpctl import Omit, Record
from kpctl.dlq.history import topic_history
from kpctl.dlq.replay.transforms import ShellTransform
from tests.formats.samples import PROTO_FILE, PROTO_TEXT, avro_record
from tests.support.registry import LocalRegistry

EXACT = (
    b'{"id":9007199254740993,"big":%d,"a":1.10,"b":1e400,"c":0.1234567890123456789,"x":1}' % 10**30
)


def editor(cli, script):
    return {"VISUAL": f"sh {cli.write('editor.sh', script)}"}


def test_an_edit_changes_only_the_edited_bytes(outage, cli, states):
    outage.add(outage.letter(EXACT, key=b"k", headers=[("h", b"\xff")]))
    script = """ls -l "$1" > mode; sed -i 's/"x":1/"x":2/' "$1"; echo >> "$1" """
    done = cli("dlq", "edit", outage.dlq, "0:0", "--yes", env=editor(cli, script))

    [copy] = outage.copies()
    assert (copy.key(), copy.value()) == (b"k", EXACT.replace(b'"x":1', b'"x":2'))
    assert copy.headers()[0] == ("h", b"\xff")
    assert '+  "x": 2' in done.out
    assert (cli.folder / "mode").read_text().startswith("-rw-------")
    assert states() == ["replayed"]
    refused = cli("dlq", "edit", outage.dlq, "0:0", "--yes", env=editor(cli, "exit 9"), expect=6)
    assert "already replayed" in refused.err


def test_an_added_final_newline_is_no_edit(outage, cli):
    outage.add(outage.letter(EXACT))
    done = cli("dlq", "edit", outage.dlq, "0:0", "--yes", env=editor(cli, 'echo >> "$1"'))
    assert "Unchanged" in done.out
    assert outage.copies() == []


def test_invalid_json_reopens_with_the_edit_intact(outage, cli):
    outage.fail(2, value=b'{"x":1}')
    mend = (
        """if grep -q oops "$1"; then sed -i 's/oops/"ok"/' "$1"; else sed -i s/1/oops/ "$1"; fi"""
    )
    assert "not JSON" in cli("dlq", "edit", outage.dlq, "0:0", "--yes", env=editor(cli, mend)).err
    give_up = editor(cli, 'sed -i s/1/oops/ "$1"')
    cli("dlq", "edit", outage.dlq, "0:1", "--yes", env=give_up, expect=2)
    assert outage.values() == [b'{"x":"ok"}']


def test_a_transform_that_returns_json_keeps_every_digit(outage, replay):
    outage.add(outage.letter(EXACT))
    replay(transform=lambda record: {**record.json(), "x": 2})
    assert outage.values() == [EXACT.replace(b'"x":1', b'"x":2')]


def test_a_record_whose_transform_fails_or_omits_stays_open(outage, replay, states):
    def transform(record):
        match record.json()["n"]:
            case 0:
                raise ValueError("no")
            case 1:
                raise Omit("later")
            case 2:
                return None
            case _:
                return Record(None, key=b"new", headers=[("h", b"1")])

    outage.fail(4)
    result = replay(transform=transform)
    assert (result.sent, result.failed, result.skipped) == (1, 2, 1)
    assert [(copy.key(), copy.value()) for copy in outage.copies()] == [(b"new", None)]
    assert states() == ["open"] * 3 + ["replayed"]


@pytest.mark.parametrize(
    ("command", "sent"),
    [
        ("tr a-z A-Z; echo", [b"$(DATE)"]),
        ("cat; exit 3", []),
        ("true", []),
        ('echo "$KPCTL_OFFSET"', [b"1000000"]),
    ],
)
def test_a_command_transforms_stdin_and_never_yields_an_empty_stand_in(
    outage, replay, command, sent
):
    outage.add(outage.letter(b"$(date)"))
    assert replay(transform=ShellTransform(command)).failed == 1 - len(sent)
    assert outage.values() == sent


def test_a_dry_run_shows_the_diff_with_escapes_spelt_out(outage, cli):
    outage.add(outage.letter(b"EURO \x1b[31m"), outage.letter(b"USD"))
    shown = cli(
        *("dlq", "replay", outage.dlq, "--all", "--dry-run", "--diff"),
        *("--transform-exec", "sed s/EURO/EUR/"),
    ).out
    assert "+EUR \\x1b[31m" in shown
    assert "0:1 unchanged" in shown
    assert outage.copies() == []


def test_a_command_that_cannot_run_stops_at_once_and_leaves_no_run_to_resume(outage, cli, queue):
    outage.fail(3)
    command = ("--transform-exec", "echo >> calls; no-such-tool")
    refused = cli("dlq", "replay", outage.dlq, "--all", "--yes", *command, expect=2)
    assert "no-such-tool" in refused.err
    assert (cli.folder / "calls").read_text() == "\n"
    assert topic_history(queue) == []


def test_what_a_transform_prints_stays_out_of_the_json(outage, cli):
    outage.fail(1)
    cli.write("fix.py", "print('loaded')\ndef fix(record):\n    print('hi')\n    return record\n")
    command = ("dlq", "replay", outage.dlq, "--all", "--yes", "--transform", "fix:fix")
    assert cli(*command, "-o", "json").json()["sent"] == 1
    tried = cli("dlq", "try", outage.dlq, "--state", "any", "--handler", "fix:fix", "-o", "json")
    assert tried.json()["passed"] == 1


DECODING = """
def fix(record):
    order = record.decode()
    if isinstance(order, dict):
        return {**order, "currency": "EUR"}
    order.currency = "EUR"
    return record.replace(value=order)
"""


def test_a_transform_decodes_and_its_result_keeps_the_records_schema(outage, cli, states):
    cli.write("fix.py", DECODING)
    command = ("dlq", "replay", outage.dlq, "--all", "--yes", "--transform", "fix:fix")
    with LocalRegistry() as registry:
        registry.compiled[PROTO_TEXT] = PROTO_FILE
        avro = registry.add("a", avro_record(currency="string", n=["int", "long"]))
        proto = registry.add("p", PROTO_TEXT, "PROTOBUF") + b"\x02\x02"
        json = registry.add("j", {"type": "object"}, "JSON")
        fixed = {
            avro + b"\x08EURO\x00\x02": avro + b"\x06EUR\x00\x02",
            proto + b"\x12\x04EURO\x78\x01": proto + b"\x12\x03EUR\x78\x01",  # an unknown field
            json + b'{"currency":"EURO","a":1.10}': json + b'{"currency":"EUR","a":1.10}',
        }
        other_branch = avro + b"\x08EURO\x02\x02"
        outage.add(*map(outage.letter, [*fixed, other_branch]))

        assert "no schema registry" in cli(*command, expect=2).err
        done = cli(*command, env={"KPCTL_REGISTRY_URL": registry.url}, expect=5)
    assert "would change other parts" in done.out
    assert outage.values() == list(fixed.values())
    assert states() == ["replayed"] * 3 + ["open"]
