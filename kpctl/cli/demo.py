"""`kpctl demo`"""

import os
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from kpctl.cli.output import styled

if TYPE_CHECKING:
    from kpctl.demo.stage import Stage


def demo(
    serve: Annotated[
        bool, typer.Option("--serve", help="Keep the cluster up for another terminal.")
    ] = False,
    browse: Annotated[
        bool, typer.Option(help="On a terminal, open the browser instead of printing a tour.")
    ] = True,
) -> None:
    """Watch orders fail, then replay them, on a built-in cluster. It needs no broker.

    Example: kpctl demo --serve
    """
    import logging

    from kpctl.demo.stage import ORDERS, TOPIC, stage

    logging.getLogger("kpctl").addHandler(logging.NullHandler())  # these failures are the show
    with stage() as shop:
        _say(f"Sending {ORDERS:,} orders to `{TOPIC}`. One shard of the billing database is down.")
        shop.send_orders()
        done = shop.settle(ORDERS)
        print(
            f"{done.handled:,} handled, {done.omitted:,} omitted, "
            f"{done.deadlettered:,} dead letters, after {done.retried:,} retries."
        )
        shop.billing.recover()
        _say("The database is back.")
        if serve:
            _serve(shop)
        elif browse and sys.stdin.isatty() and sys.stdout.isatty():
            _browse(shop)
        else:
            _tour(shop)


def _tour(shop: "Stage") -> None:
    from kpctl.demo.stage import DEADLETTER_TOPIC, ORDERS

    before = shop.consumer.summary
    _run(shop, "dlq", "stats", DEADLETTER_TOPIC)
    _run(shop, "dlq", "list", DEADLETTER_TOPIC, "--limit", "5")
    _run(shop, "dlq", "replay", DEADLETTER_TOPIC, "--all", "--yes")
    after = shop.settle(ORDERS + before.deadlettered)
    _say(
        f"{after.handled - before.handled:,} of the replayed orders were handled. "
        f"{after.deadlettered - before.deadlettered:,} have bad data, and failed again:"
    )
    _run(shop, "dlq", "stats", DEADLETTER_TOPIC)
    _say("To try the commands yourself: kpctl demo --serve")


def _run(shop: "Stage", *words: str) -> None:
    """The real command, kept from the user's own config."""
    import subprocess

    _say(f"$ kpctl {' '.join(words)}")
    environment = {name: text for name, text in os.environ.items() if not name.startswith("KPCTL_")}
    command = [
        sys.executable,
        "-P",
        "-m",
        "kpctl",
        *words,
        "-b",
        shop.address,
        "--config",
        os.devnull,
    ]
    if code := subprocess.call(command, env=environment):
        raise typer.Exit(code)


def _browse(shop: "Stage") -> None:
    from kpctl.cli.dlq.browse import open_browser
    from kpctl.config.resolve import Config
    from kpctl.demo.stage import DEADLETTER_TOPIC

    open_browser(Config(shop.address, settings={}, timeout=10, tables={}), DEADLETTER_TOPIC)


def _serve(shop: "Stage") -> None:
    import signal
    from contextlib import suppress

    from kpctl.demo.stage import DEADLETTER_TOPIC

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    _say("The cluster and its consumer run until Ctrl-C. In another terminal:")
    print(f"  export KPCTL_BOOTSTRAP={shop.address}")
    print(f"  kpctl dlq browse {DEADLETTER_TOPIC}")
    print(f"  kpctl dlq replay {DEADLETTER_TOPIC} --error ConnectionError", flush=True)
    with suppress(KeyboardInterrupt):
        shop.consumer.wait()


def _say(text: str) -> None:
    print(f"\n{styled(text, bold=True)}", flush=True)
