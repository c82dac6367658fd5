"""Whole screens as text. KPCTL_UPDATE_SNAPSHOTS=1 writes them anew."""

import os
import re
from pathlib import Path

from tests.tui.user import browsing

NOW = 1_700_010_000_000
TRACE = 'Traceback (most recent call last):\n  File "/app/billing.py", line 12, in charge\n'


async def compare(user, name):
    def drawn():
        text = re.sub(r"-[0-9a-f]{8}\b", "-00000000", user.screen)
        text = re.sub(r" *127\.0\.0\.1:\d+", " BROKER", re.sub(r"─+ 127", "─ 127", text))
        return "".join(line.rstrip() + "\n" for line in text.splitlines())

    path = Path(__file__).with_name("snapshots") / f"{name}.txt"
    if os.environ.get("KPCTL_UPDATE_SNAPSHOTS"):
        await user.pilot.pause(2)
        path.write_text(drawn(), "utf-8")
    expected = path.read_text("utf-8")
    await user.until(lambda: drawn() == expected, f"\n{expected}\n")


async def test_the_screens_at_80_by_24(outage, kafka, monkeypatch):
    monkeypatch.setattr("kpctl.tui.screens.status.now_ms", lambda: NOW)
    kafka.configure(outage.dlq, {"retention.ms": "-1"})
    rare = {"error_type": "KeyError", "error_message": "'EURO'"}
    for_minutes = [
        outage.letter(key=f"order-{n}", error_trace=TRACE, **(rare if n % 9 == 4 else {}))
        | {"timestamp": NOW - (40 - n) ** 2 * 5000}
        for n in range(30)
    ]
    outage.add(*for_minutes)
    async with browsing(outage, size=(80, 24)) as user:
        await compare(user, "causes")
        await user.press("enter")
        await user.see("1 of 27")
        await user.press("space", "space")
        await compare(user, "records")
        await user.press("question_mark")
        await compare(user, "help")
        await user.press("escape", "colon")
        await compare(user, "palette")
        await user.press("escape", "d")
        await compare(user, "discard")
