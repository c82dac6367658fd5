"""Runs the commands of docs/ci.md as they are written there."""

import re
import shlex
from pathlib import Path

from kpctl.units import now_ms
from tests.support.letters import letter
from tests.support.plain import unique

PAGE = Path(__file__).parents[2] / "docs" / "ci.md"
HOUR = 3_600_000


def test_a_gate_fails_until_the_nightly_redrive_has_run(cli, kafka):
    orders, topic, group = kafka.create(), kafka.create("ci-dlq"), unique("billing")
    page = PAGE.read_text().replace("\\\n", "").replace("billing-orders-deadletter", topic)
    gate, export, redrive = map(shlex.split, re.findall(r"^kpctl (.*)", page, re.MULTILINE))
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
