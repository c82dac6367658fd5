import base64
import json
import re
import shlex

from kpctl.units import now_ms
from tests.support.outage import numbered
from tests.tui.user import browsing, states


async def test_a_replay_shows_its_plan_then_what_became_of_the_copies(outage):
    outage.fail(3)
    outage.fail(1, error_type="KeyError")
    outage.commit({0: 0}, group=f"email-{outage.group}")
    async with browsing(outage) as user:
        await user.press("r")
        await user.see("Replay 3 dead letters", f"3 to {outage.topic}", f"email-{outage.group}")
        await user.fill("rate", "500")
        await user.fill("reason", "INC-4312")
        await user.see("At most 500 a second")
        await user.confirm()
        await user.see("Sent 3 of 3", "0 handled, 0 failed again, 3 still pending")
        outage.handle_copies()
        await user.close("3 handled, 0 failed again, 0 still pending")
        await user.see("1 open", "3 replayed")
        await user.press("r")
        await user.see("Nothing to replay")
        await user.press("y", "escape", "h")
        await user.see("replay 3 dead letters", "INC-4312")
    assert outage.values() == numbered(range(3))


async def test_enter_in_a_dialog_cancels(outage, kafka):
    outage.fail(2)
    async with browsing(outage) as user:
        for key, plan in ("r", "Replay 2 dead letters"), ("d", "Discard 2 dead letters"):
            await user.press(key)
            await user.see(plan)
            await user.press("enter")
            await user.until(lambda plan=plan: plan not in user.screen)
    assert outage.values() == []
    assert kafka.partitions(outage.ledger) == 0


async def test_a_stopped_replay_is_finished_by_the_copied_command(outage, cli):
    outage.fail(200)
    async with browsing(outage) as user:
        await user.press("a", "r")
        await user.see("Replay all that match")
        await user.fill("rate", "2")
        await user.confirm()
        await user.see("Sending", " of 200", "Stop")
        await user.until(outage.values, "a first copy")
        await user.press("enter")
        await user.see("Interrupted", "still to go")
        await user.press("c")
        await user.until(lambda: user.app.clipboard)
    assert 0 < len(outage.values()) < 200
    command = shlex.split(user.app.clipboard.replace("--rate 2", "--yes"))
    resumed = cli(*command[1:])
    assert "Resuming run" in resumed.out + resumed.err
    assert outage.values() == numbered(range(200))


async def test_quitting_during_a_replay_stops_it_first(outage):
    outage.fail(200)
    async with browsing(outage) as user:
        await user.press("r")
        await user.see("Replay 200")
        await user.fill("rate", "2")
        await user.confirm()
        await user.until(outage.values, "a first copy")
        await user.press("ctrl+c")
        await user.see("Interrupted", "Close")
    assert states(outage).count("replayed") == len(outage.values()) < 200


async def test_marks_that_a_filter_hides_are_named_and_left_alone(outage):
    outage.fail(4)
    async with browsing(outage) as user:
        await user.open_records()
        await user.press("space", "space")
        await user.filter("0:2-3")
        await user.see("2 marked (2 hidden)")
        await user.press("r")
        await user.see("Every mark is hidden")
        await user.filter("0:1-3")
        await user.see("2 marked (1 hidden)")
        await user.press("r")
        await user.see("Replay 1 marked record", "Left alone: 1 mark")
        await user.confirm()
        await user.close("Sent 1 of 1")
    assert outage.values() == numbered([1])


async def test_a_cause_under_a_limit_is_only_the_records_that_are_shown(outage):
    outage.fail(1, error_type="KeyError")
    outage.fail(5)
    async with browsing(outage) as user:
        await user.filter("--limit 3")
        await user.see("3 open", "2  OperationalError", "✓ complete")
        await user.press("d")
        await user.see("Discard 2 dead letters")
        await user.confirm()
        await user.close("Discarded 2")
    assert states(outage) == ["open", "discarded", "discarded", "open", "open", "open"]


async def test_all_under_a_limit_never_moves_on_to_records_that_are_not_shown(outage):
    outage.fail(4)
    async with browsing(outage) as user:
        await user.filter("--limit 2")
        await user.see("2 open", "✓ complete")
        await user.press("a", "d")
        await user.confirm()
        await user.close("Discarded 2")
        await user.see("2 discarded")
        await user.press("G", "d")
        await user.see("There is nothing here to act on")
    assert states(outage) == ["discarded", "discarded", "open", "open"]


async def test_an_age_in_the_filter_does_not_take_in_more_as_time_passes(outage, monkeypatch):
    hour, now = 3_600_000, now_ms()
    outage.add(*(outage.letter() | {"timestamp": at} for at in (now - 2 * hour, now)))
    async with browsing(outage) as user:
        await user.filter("--until 1h")
        await user.see("1 open", "--until 1h", "✓ complete")
        monkeypatch.setattr("kpctl.dlq.times.now_ms", lambda: now + 5 * hour)
        await user.press("a", "d")
        await user.confirm()
        await user.close("Discarded")
    assert states(outage) == ["discarded", "open"]


async def test_restore_on_a_list_of_open_ones_does_not_reach_the_discarded(outage, cli):
    outage.fail(2)
    cli("dlq", "discard", outage.dlq, "0:0", "--yes")
    async with browsing(outage) as user:
        await user.press("u")
        await user.see("These are open")
        await user.press("s", "s")
        await user.see("Causes · discarded")
        await user.press("u")
        await user.see("Restore 1 dead letter")


async def test_all_but_one_are_discarded_and_one_is_restored(outage):
    outage.fail(3)
    async with browsing(outage) as user:
        await user.open_records()
        await user.press("a", "space", "d")
        await user.see("Discard 2 dead letters")
        await user.confirm()
        await user.close("Discarded 2 dead letters", "The bytes remain")
        assert states(outage) == ["open", "discarded", "discarded"]
        await user.see("2 discarded")
        await user.press("s", "s")
        await user.see("Records · discarded", " of 2")
        await user.press("G", "u")
        await user.see("Restore 1 dead letter")
        await user.confirm()
        await user.close("Restored 1")
    assert states(outage) == ["open", "discarded", "open"]


async def test_replaying_all_in_every_state_leaves_the_discarded(outage, cli):
    outage.fail(2)
    cli("dlq", "discard", outage.dlq, "0:0", "--yes")
    async with browsing(outage) as user:
        await user.filter("--state any")
        await user.see("Causes · any")
        await user.press("a", "r")
        await user.see("Replay 1 dead letter")
        await user.confirm()
        await user.close("Sent 1 of 1")
    assert outage.values() == numbered([1])


async def test_an_invalid_edit_is_corrected_then_diffed_and_replayed(outage, tmp_path, monkeypatch):
    editor = tmp_path / "editor.sh"
    editor.write_text(
        """text=$(sed -e 's/EUR,/EUR",/' -e 's/EURO"/EUR/' "$1"); printf %s "$text" > "$1\""""
    )
    monkeypatch.setenv("VISUAL", f"sh {editor}")
    outage.fail(1, value=b'{"currency":"EURO","total":1.10}')
    async with browsing(outage) as user:
        await user.open_records()
        await user.press("e")
        await user.see("is not JSON", "Correct it")
        await user.press("enter")
        await user.see('-  "currency": "EURO",', '+  "currency": "EUR",')
        await user.fill("reason", "EURO is EUR")
        await user.confirm()
        await user.close("Sent 1 of 1")
    assert outage.values() == [b'{"currency":"EUR","total":1.10}']


async def test_an_unchanged_edit_sends_nothing(outage, monkeypatch):
    monkeypatch.setenv("VISUAL", "true")
    outage.fail(1)
    async with browsing(outage) as user:
        await user.open_records()
        await user.press("e")
        await user.see("Unchanged, so nothing was sent")
    assert outage.values() == []


async def test_purge_is_in_the_palette_and_needs_the_topics_name(outage):
    outage.fail(3)
    async with browsing(outage) as user:
        await user.open_records()
        await user.command("Purge")
        await user.see("Delete 1 record", "cannot be undone")
        await user.fill("topic", outage.topic)
        await user.press("y")
        assert outage.stored() == [0, 1, 2]
        await user.fill("topic", outage.dlq)
        await user.confirm()
        await user.close("deleted 1 record")
        await user.see("1 of 2", "2 open", "0 discarded")
    assert outage.stored() == [1, 2]


async def test_read_only_offers_no_change_but_still_exports(outage, kafka, tmp_path):
    outage.fail(2, value=b"\x00\xff")
    async with browsing(outage, read_only=True) as user:
        await user.open_records()
        assert "read-only" in user.lines[0]
        assert "replay" not in user.lines[-1]
        await user.press("colon")
        await user.see("Commands", "Export")
        assert not re.search("Replay|Edit|Discard|Restore|Purge", user.screen)
        await user.press("escape")
        await user.press("r", "e", "d", "u")
        await user.see("This session is read-only")
        assert not user.app.screen.is_modal
        await user.press("j", "x")
        await user.see("Export 0:1")
        await user.fill("out", str(tmp_path / "one.jsonl"))
        await user.confirm()
        await user.close("Exported 1 dead letter")
    exported = json.loads((tmp_path / "one.jsonl").read_text())
    assert (exported["id"], base64.b64decode(exported["value_b64"])) == ("0:1", b"\x00\xff")
    assert kafka.partitions(outage.ledger) == 0
