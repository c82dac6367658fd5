import pytest

from kpctl import Omit, Record
from kpctl.dlq.replay.transforms import ShellTransform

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
    [("tr a-z A-Z; echo", [b"$(DATE)"]), ("cat; exit 3", []), ("true", []), ("no-such-tool", [])],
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
