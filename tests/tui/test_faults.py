import asyncio
import json
import random
import threading

import pytest
from rich.cells import cell_len

from kpctl.tui.background import Background
from kpctl.tui.screens.causes import CausesScreen
from kpctl.tui.widgets.table import Table
from tests.support.availability import own_kafka
from tests.support.outage import Outage
from tests.support.plain import PlainKafka
from tests.tui.user import browsing, states

AWKWARD = "[/x][b \x1b[31m"
SHOWN = r"[/x][b \x1b[31m"


async def test_brackets_and_escape_codes_are_shown_literally_everywhere(outage):
    outage.fail(
        1,
        key=AWKWARD,
        value=f"value {AWKWARD}",
        headers=[(f"name {AWKWARD}", f"header {AWKWARD}")],
        error_message=f"error {AWKWARD}",
        error_trace=f"trace {AWKWARD}",
        group=f"group {AWKWARD}",
    )
    async with browsing(outage) as user:
        await user.see(f"error {SHOWN}", f"trace {SHOWN}")
        await user.open_records()
        assert user.cursor[1].count(SHOWN) == 2
        await user.see(f"key {SHOWN}", f"value {SHOWN}")
        for key, text in ("2", "value"), ("4", "name"), ("4", "header"), ("6", "group"):
            await user.press(key)
            await user.see(f"{text} {SHOWN}")
        await user.filter("[/x][b")
        await user.see("--grep '[/x][b'", "1 open")
        await user.press("a", "c")
        await user.see("Copied:")
        await user.press("x")
        await user.see("Export all")
        await user.fill("out", "[/x][b")
        await user.see("/[/x][b, byte for byte")
        assert "\x1b" not in user.screen
        await user.press("escape")
        await user.filter("--since [/x][b")
        await user.see("'[/x][b' is not a time")


async def test_wide_binary_null_and_empty_records_look_different_and_keep_the_columns(outage):
    outage.fail(1, key="注文" * 40, value="界" * 500, error_message="失敗🙂" * 50)
    outage.fail(1, key=b"\xff\xfe", value=b"\xc3\x28\x00\xff")
    outage.add({**outage.letter(), "value": None}, outage.letter(b""), outage.letter(b"null"))
    async with browsing(outage, size=(80, 24)) as user:
        await user.open_records()
        for expected in "界" * 30, "c3 28 00 ff", "a tombstone", "empty: 0 bytes", "text, 4 bytes":
            await user.see(expected)
            assert {cell_len(line) for line in user.lines} == {80}
            await user.press("j")
        rows = [line for line in user.lines if line[2:4] == "0:"]
        assert len(rows) == 5
        assert len({cell_len(row[: row.index(" open ")]) for row in rows}) == 1


async def test_a_5_mb_line_and_1000_headers_are_cut_with_a_label(outage, kafka):
    kafka.configure(outage.dlq, {"max.message.bytes": "20000000"})
    value = json.dumps({"items": list(range(650_000))})
    outage.fail(1, value=value, headers=[(f"h{n}", f"v{n}") for n in range(1000)])
    outage.fail(1, value="x" * 5_000_000, key="k" * 100_000, error_message="e" * 1_000_000)
    async with browsing(outage) as user:
        await user.open_records()
        await user.see("Showing the first 100,000 of", '"items": [')
        await user.press("3")
        await user.see(f"first 32,768 of {len(value):,} bytes")
        await user.press("4", "enter")
        await user.see('"v0"')
        await user.press("G")
        await user.see('"v999"', "kp-error-message")
        await user.press("escape", "j", "2")
        await user.see("2 of 2", "first 100,000 of 5,000,000 bytes")
        await user.press("y")
        await user.until(lambda: len(user.app.clipboard) == 5_000_000)


async def test_rows_show_during_a_scan_and_a_marks_those_not_yet_loaded(outage, monkeypatch):
    outage.fail(3000)
    go_on, callers = threading.Event(), []

    def hold_the_first_scan(_):
        callers.append(threading.current_thread())
        if threading.current_thread() is callers[0]:
            go_on.wait()

    monkeypatch.setattr(Background, "give_way", hold_the_first_scan)
    async with browsing(outage, until="OperationalError") as user:
        await user.open_records()
        await user.see("scanning", "… replayed")
        await user.press("j", "a", "d")
        await user.see("Discard 3,000 dead letters")
        await user.confirm()
        await user.close("Discarded 3,000")
        go_on.set()
        await user.see("✓ complete", "2 of 3,000", "3,000 discarded")
    assert set(states(outage)) == {"discarded"}


@pytest.mark.timeout(900)
async def test_a_lost_broker_shows_a_banner_and_the_scan_goes_on_afterwards():
    with own_kafka() as broker:
        outage = Outage(PlainKafka(broker.address()))
        outage.fail(3)
        async with browsing(outage, timeout=15) as user:
            await user.open_records()
            broker.kill_node(1)
            await user.see("! cannot", "OUT OF DATE", "3 open")
            await user.press("j")
            await user.see("2 of 3")
            await user.filter("--error refused")
            await user.see("INCOMPLETE", "Nothing found so far")
            assert "0 open" not in user.screen
            broker.start_node(1)
            await user.until(lambda: "✓ complete" in user.screen, "recovery", timeout=180)
            await user.until(lambda: "! " not in user.screen, "the banner go")
            await user.see("3 open", '"n": 0')


async def test_keys_typed_ahead_do_not_act_on_a_screen_that_has_been_left(outage):
    outage.fail(2)
    async with browsing(outage) as user:
        await user.open_records()
        user.hammer("escape", "escape", "escape")
        await user.see("Causes · open")
        user.hammer("r", "r", "r")
        await user.see("Replay 2 dead letters")
        user.hammer("escape", "escape")
        await user.until(lambda: "Replay 2" not in user.screen)
        await user.pilot.pause()
        assert isinstance(user.app.screen, CausesScreen)


async def test_a_filter_typed_ahead_arrives_whole_and_in_order(outage):
    outage.fail(2)
    outage.fail(1, error_type="KeyError")
    async with browsing(outage) as user:
        user.hammer("G", "enter", "slash", *"keyerror", "enter", "s", "s", "s")
        await user.see("Records · any", "--grep keyerror ", "1 of 1")


@pytest.mark.parametrize("seed", range(3))
async def test_no_run_of_keys_crashes_it_even_as_it_closes(outage, seed):
    outage.fail(3)
    keys = ["colon", "slash", "pagedown", "up", "tab", "z", "r", "t", "h", *["enter", "escape"] * 2]
    chance = random.Random(seed)
    async with browsing(outage, size=(80, 24), read_only=True) as user:
        user.app.exit = lambda: None  # the palette has a Quit
        for _ in range(12):
            await asyncio.sleep(chance.choice([0, 0.05]))
            user.hammer(*chance.choices(keys, k=5))
        del user.app.exit
    assert not user.app.return_code


async def test_a_key_redraws_two_rows_and_an_arrival_out_of_view_none(outage, monkeypatch):
    outage.fail(30)
    async with browsing(outage) as user:
        await user.open_records()
        await user.press("f")
        await user.see("following", '"n": 0')
        monkeypatch.setattr("kpctl.tui.screens.records.age", lambda _: "still")
        await user.press("g")
        await user.see("still")
        causes, drawn = user.app.screen_stack[-2], []
        draw = Table.draw
        monkeypatch.setattr(Table, "draw", lambda *given: drawn.append(given) or draw(*given))
        await user.press("j")
        outage.fail(1)
        await user.see("2 of 31", '"n": 1')
        assert len(drawn) == 2
        assert causes.causes[0].count == 30, "the hidden list was kept up to date"


async def test_a_crash_prints_no_local_variables(outage, monkeypatch, capfd):
    def crash(self):
        password = "hunter" + str(len("ab"))
        raise RuntimeError(f"broken by {len(password)}")

    monkeypatch.setattr(CausesScreen, "action_state", crash)
    with pytest.raises(RuntimeError):
        async with browsing(outage) as user:
            await user.press("s")
    printed = "".join(capfd.readouterr())
    assert "broken by 7" in printed
    assert "hunter2" not in printed
