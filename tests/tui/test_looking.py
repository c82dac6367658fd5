import re
import shlex

from kpctl import DeadLetterQueue, Selection
from kpctl.dlq.marks import plan_discard, run_marks
from tests.support.outage import Outage
from tests.tui.user import browsing

BAD_CURRENCY = {"error_type": "KeyError", "error_message": "'EURO'"}


async def test_a_topic_opens_on_its_causes_and_enter_leads_to_their_records(outage, kafka):
    outage.fail(2, **BAD_CURRENCY, key="o-1", value=b'{"total":1.10,"id":9007199254740993}')
    outage.fail(5)
    async with browsing(outage) as user:
        await user.see(outage.dlq, kafka.bootstrap, "7 open", "0 replayed", "7  All records")
        assert "5  OperationalError: connection 2 refused" in user.cursor[1]
        await user.press("j", "enter")
        await user.see("1 of 2", '"total": 1.10', '"id": 9007199254740993')
        assert re.search(r"0:0 .* o-1 +open +'EURO'", user.cursor[1])
        for key, expected in [
            ("2", '{"total":1.10,"id":9007199254740993}'),
            ("3", "00000000  7b 22 74 6f"),
            ("right", 'kp-attempts          "4"'),
            ("6", f"{outage.topic}, partition 0, offset 1000000"),
            ("7", "failed 0:0 (KeyError: 'EURO')"),
        ]:
            await user.press(key)
            await user.see(expected)
        await user.press("escape")
        await user.see("Causes · open")
    assert kafka.partitions(outage.ledger) == 0
    assert "kpctl-reader" not in {
        group.group_id for group in kafka.admin.list_consumer_groups().result().valid
    }


async def test_the_picker_counts_topics_and_opens_one(outage, kafka):
    # Topics are counted in order of name, and other tests leave hundreds.
    outage.dlq = kafka.create("0-dlq", partitions=1)
    outage.fail(3)
    async with browsing(outage, pick=True) as user:
        await user.filter(outage.dlq)
        await user.until(lambda: re.search(rf"▌ {outage.dlq} +3 +3 +kpctl", user.screen))
        await user.press("enter")
        await user.see("Causes · open", "3 open")
        await user.press("escape")
        await user.see("Topics", outage.dlq)


async def test_a_filter_is_plain_text_or_selectors_and_c_writes_it_back(outage, cli):
    outage.fail(4)
    outage.fail(1, value=b'{"name":"O\'Neil","n":50}', **BAD_CURRENCY)
    async with browsing(outage) as user:
        await user.filter("o'neil")
        await user.see("1 open", "KeyError", "/ --grep")
        await user.filter("--where '.value.n >= 2' --error Operational")
        await user.see("2 open", "✓ complete")
        await user.press("c")
        await user.see("Copied: kpctl dlq list")
        listed = cli(*shlex.split(user.app.clipboard)[1:], "-o", "jsonl").jsonl()
        assert [letter["id"] for letter in listed] == ["0:2", "0:3"]
        await user.press("escape")
        await user.see("5 open")


async def test_a_wrong_filter_says_why(outage):
    outage.fail(1)
    async with browsing(outage) as user:
        await user.filter("--eror x")
        await user.see("No such option", "--error")
        await user.press("escape")
        await user.filter("--cause ffffff")
        await user.see("no dead letter has the cause ffffff")
        assert "0 open" not in user.screen


async def test_following_adds_arrivals_below_and_leaves_the_cursor_alone(kafka):
    outage = Outage(kafka, partitions=2)
    outage.fail(4)
    async with browsing(outage) as user:
        await user.open_records()
        await user.press("G")
        line = user.cursor[0]
        outage.fail(2, partition=0)
        await user.see("~2 new", "4 of 4")
        await user.press("f")
        await user.see("following", "4 of 6", "6 open")
        assert (user.cursor[0], user.cursor[1].split()[1]) == (line, "1:1")
        assert [row.split()[0] for row in user.lines[line + 1 : line + 3]] == ["0:2", "0:3"]


async def test_a_colleagues_change_shows_without_moving_a_row(outage, cluster):
    outage.fail(3)
    async with browsing(outage) as user:
        await user.open_records()
        await user.press("j")
        with DeadLetterQueue(cluster, outage.dlq) as queue:
            run_marks(queue, plan_discard(queue, Selection(ids="0:0-1")), reason="INC-7")
        await user.see("1 open", "2 discarded", "2 of 3")
        assert re.search("0:1 .* discarded", user.cursor[1])
        await user.press("h")
        await user.see("discard 2 dead letters", "INC-7")


async def test_an_unreadable_ledger_makes_the_state_unknown(outage, kafka):
    outage.fail(2)
    kafka.send(kafka.create(name=outage.ledger, partitions=1), [b"not an entry"])
    async with browsing(outage) as user:
        await user.see("2 dead letters, state unknown", "! the state of")
        await user.press("r")
        await user.see("Replay cause", "The state of")
        await user.press("y")
    assert outage.values() == []


async def test_y_copies_the_value_as_it_was_written(outage):
    outage.fail(1, value='{"price": 1.10, "name": "é"}'.encode())
    async with browsing(outage) as user:
        await user.press("y")
        await user.see("Copied the value of 0:0")
        assert user.app.clipboard == '{"price": 1.10, "name": "é"}'
