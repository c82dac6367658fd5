"""The incident pages, run command by command in the situations that they describe."""

import os
import pty
import re

import pytest

from kpctl import Consumer, DeadLetterQueue, Policy, Route, Selection, Unretriable
from kpctl.units import now_ms
from tests.support.letters import letter
from tests.support.manual import blocks, commands
from tests.support.outage import numbered
from tests.support.plain import unique, wait_until

HOUR = 3_600_000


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
    cli.write("fix.py", dict(blocks("incident-poison.md"))["python"])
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


def test_a_gate_fails_until_the_nightly_redrive_has_run(cli, kafka):
    orders, topic, group = kafka.create(), kafka.create("ci-dlq"), unique("billing")
    gate, export, redrive = commands("ci.md", {"billing-orders-deadletter": topic})
    kafka.send(orders, [b"an order"])
    cli.write("billing.py", "def handle(record): pass")
    cli("consume", "-t", orders, "-g", group, "--handler", "billing:handle", "--until-drained")

    def failed(number, age, kind="OperationalError", **more):
        return letter(
            number, kind=kind, origin=orders, group=group, timestamp=now_ms() - age, **more
        )

    outage = [failed(number, HOUR) for number in range(129)] + [failed(129, 96 * HOUR)]
    others = [
        failed(200, 0),
        failed(201, HOUR, "KeyError"),
        failed(202, HOUR, headers=[("kp-replays", "3")]),
    ]
    kafka.send(topic, outage + others)

    verdict = cli(*gate, expect=3).json()
    assert (verdict["complete"], verdict["open"], len(verdict["problems"])) == (True, 133, 2)
    assert "Exported 133" in cli(*export).err
    cli(*(word for word in redrive if word != "--yes"), expect=6)
    assert (
        cli(*("100" if word == "50000" else word for word in redrive), expect=6).json()["sent"] == 0
    )
    assert [cli(*redrive).json()["sent"] for _ in range(2)] == [130, 0]
    resent = sorted(message.key().decode() for message in kafka.read(orders) if message.key())
    assert resent == sorted(record["key"] for record in outage)
    assert cli(*gate).json().items() >= {"passed": True, "open": 3}.items()
    assert cli(*gate, "--error", "KeyError", "--max-open", 0, expect=3).json()["open"] == 1
