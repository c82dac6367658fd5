"""The two incident pages, run command by command against a live consumer, at a terminal."""

import os
import pty
import re
import shlex
from pathlib import Path

import pytest

from kpctl import Consumer, DeadLetterQueue, Policy, Route, Selection, Unretriable
from tests.support.outage import numbered
from tests.support.plain import unique, wait_until

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


def commands(page, names):
    text = "".join(blocks(page, "sh")).replace("\\\n", "")
    return [[names.get(word, word) for word in shlex.split(line)[1:]] for line in text.splitlines()]


@pytest.fixture
def at_terminal(cli):
    def run(command, answer=b"y\n", expect=0, env=None):
        keyboard, terminal = pty.openpty()
        os.write(keyboard, answer)
        process = cli.start(*command, env=env, stdin=terminal, stdout=-1, stderr=-2)
        shown = process.communicate(timeout=120)[0].decode()
        os.close(keyboard)
        os.close(terminal)
        assert process.returncode == expect, shown
        return shown

    return run


def test_an_outage_is_replayed_behind_a_canary_and_purged(kafka, cluster, at_terminal):
    topic, group = kafka.create(), unique("billing")
    dlq, handled, database = f"{group}-{topic}-deadletter", [], {"up": False}

    def handle(record):
        if not database["up"]:
            raise ConnectionError(f"10.0.0.{record.offset % 9}:5432 refused")
        handled.append(record.value)

    kafka.send(topic, numbered(range(600)))
    route = Route(topic, handle, policy=Policy(retries=1, backoff=0.3))
    with Consumer(cluster, group, route) as billing:
        billing.start()
        wait_until(lambda: kafka.partitions(dlq) and len(kafka.read(dlq)) == 600)
        with DeadLetterQueue(cluster, dlq) as queue:
            [cause] = {letter.cause for letter in queue.select()}
        names = {"billing-orders-deadletter": dlq, "a1f3": cause}
        _, stats, plan, replay, purge, history = commands("incident-outage.md", names)
        assert cause in at_terminal(stats)
        assert f"for group {group} (running, 1 member)" in at_terminal(plan)
        assert "not confirmed" in at_terminal(replay, answer=b"\n", expect=6)

        assert "stopped after the canary: 0 handled" in at_terminal(replay, expect=5)
        assert len(kafka.read(topic)) == 600 + 200
        wait_until(lambda: len(kafka.read(dlq)) == 600 + 200)
        database["up"] = True
        assert "400 handled, 0 failed again, 0 still pending" in at_terminal(replay)
        assert "200 handled, 0 failed again, 0 still pending" in at_terminal(replay)

    assert sorted(handled) == sorted(numbered(range(600)))
    assert "deleted 800 records" in at_terminal(purge)
    assert kafka.read(dlq) == []
    assert at_terminal(history).count("INC-4312") == 3


def test_poison_messages_are_edited_transformed_and_discarded(kafka, cluster, cli, at_terminal):
    topic, group, handled = kafka.create(partitions=1), unique("billing"), []
    dlq = f"{group}-{topic}-deadletter"

    def handle(record):
        if record.json()["currency"] != "EUR":
            raise Unretriable("unknown currency")
        handled.append(record.value)

    order = b'{"id":%d,"total":1.10,"currency":"%s"}'
    kafka.send(topic, [order % (number, b"EURO") for number in range(12)])
    cli.write("billing.py", "def handle(record): pass\n")
    cli.write("fix.py", *blocks("incident-poison.md", "python"))
    with Consumer(cluster, group, Route(topic, handle)) as billing:
        billing.start()
        wait_until(lambda: kafka.partitions(dlq) and len(kafka.read(dlq)) == 12)
        *_, dry_run, replay, _, chain = [
            at_terminal(command, env={"VISUAL": "sed -i s/EURO/EUR/"})
            for command in commands("incident-poison.md", {"billing-orders-deadletter": dlq})
        ]

    assert dry_run.count('+  "currency": "EUR"') == 10
    assert "10 handled, 0 failed again" in replay
    assert re.search(r"failed .*unknown currency.*\n.*replay .*edited.*EURO is EUR", chain)
    assert handled == [order % (number, b"EUR") for number in range(11)]
    with DeadLetterQueue(cluster, dlq) as queue:
        assert [letter.id for letter in queue.select(Selection(state="discarded"))] == ["0:11"]


def test_the_python_example_replays(outage, bootstrap):
    outage.fail(2, error_type="TimeoutError")
    [example] = blocks("replay.md", "python")
    exec(
        example.replace("localhost:9092", bootstrap).replace(
            "billing-orders-deadletter", outage.dlq
        )
    )
    assert outage.values() == numbered([0, 1])
