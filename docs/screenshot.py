"""Draw docs/browse.svg from the demo: python docs/screenshot.py"""

import asyncio
import logging
import re
import time
from dataclasses import replace
from itertools import islice
from pathlib import Path

from kpctl import Selection
from kpctl.cli.dlq.browse import parse_filter
from kpctl.config.resolve import Config
from kpctl.demo.shop import orders
from kpctl.demo.stage import DEADLETTER_TOPIC, ORDERS, TOPIC, stage
from kpctl.producer import Producer
from kpctl.tui.app import Browser
from kpctl.tui.background import Background
from kpctl.tui.session import Session, Setup

SIZE = (128, 28)
FONTS = "ui-monospace, Menlo, Consolas, 'DejaVu Sans Mono', monospace"
FONT_SIZE = "20.26px"
"""Makes these fonts as wide as Rich's cells, for viewers that ignore `textLength`."""
TRAFFIC = (1, 1, 2, 2, 3, 5, 8, 12, 14, 13, 11, 8, 6, 5, 4, 3, 2)
"""The share of the orders, in percent, that is sent in each second."""


def send_over_time(address):
    """`kpctl demo` sends them all at once, which would make each sparkline one bar."""
    waiting = iter(orders(ORDERS))
    with Producer(address) as producer:
        for share in TRAFFIC:
            for key, value in islice(waiting, ORDERS * share // 100):
                producer.send(TOPIC, value, key=key)
            time.sleep(1)


async def draw(address):
    setup, threads = Setup(Config(address, {}, 10, {}), parse_filter), Background()
    session = Session(setup, DEADLETTER_TOPIC, Selection(), threads)
    # The built-in cluster's port differs on every run.
    session.setup = replace(setup, config=replace(setup.config, bootstrap="demo"))
    app = Browser(session.setup, threads, session)
    async with app.run_test(size=SIZE) as pilot:
        while not getattr(app.screen, "complete", False):
            await pilot.pause(0.1)
        await pilot.press("1")  # the trace would show this installation's paths
        await pilot.pause(1)
        svg = app.export_screenshot(title=f"kpctl dlq browse {DEADLETTER_TOPIC}", simplify=True)
    threads.wait(10)
    return svg


def self_contained(svg):
    svg = re.sub(r"\s*(@font-face \{.*?\}|<!--.*?-->)", "", svg, flags=re.DOTALL)
    svg = svg.replace("Fira Code, monospace", FONTS).replace("size: 20px", f"size: {FONT_SIZE}")
    return svg.replace("<text ", '<text xml:space="preserve" ')


if __name__ == "__main__":
    logging.getLogger("kpctl").addHandler(logging.NullHandler())
    with stage() as shop:
        send_over_time(shop.address)
        shop.settle(ORDERS)
        picture = self_contained(asyncio.run(draw(shop.address)))
    Path(__file__).with_name("browse.svg").write_text(picture, "utf-8")
