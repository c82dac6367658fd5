"""The work that every contender does, and the log of it that the runner times and checks."""

import asyncio
import atexit
import os
import time
from array import array
from collections import defaultdict
from pathlib import Path

from msgspec.json import decode

BOOTSTRAP = os.environ["KPCTL_BOOTSTRAP"]
TOPIC, GROUP, DEADLETTER = (os.environ.get(f"BENCH_{n}") for n in ("TOPIC", "GROUP", "DEADLETTER"))
WIDTH, WAIT, BATCH = 256, 0.01, 10_000
CONSUMER = {
    "bootstrap.servers": BOOTSTRAP,
    "fetch.queue.backoff.ms": 10,
    "fetch.wait.max.ms": 50,
    "isolation.level": "read_committed",
}
PRODUCER = {"bootstrap.servers": BOOTSTRAP, "enable.idempotence": True, "compression.type": "lz4"}

_logs = array("q"), array("d")
_add_id, _add_time = (log.append for log in _logs)
_running = set()


def done(order):
    _add_id(order["id"])
    _add_time(time.monotonic())


def wait(order):
    _enter(order)
    time.sleep(WAIT)
    _leave(order)


async def wait_async(order):
    _enter(order)
    await asyncio.sleep(WAIT)
    _leave(order)


def fail(order):
    done(order)
    raise ValueError(f"order {order['id']} has a negative total")


def by_key(pairs):
    """Groups a batch of (key, value), so that a peer can keep key order across its workers."""
    groups = defaultdict(list)
    for key, value in pairs:
        groups[key].append(value)
    return groups.values()


async def wait_in_key_order(pairs):
    async def work_through(groups):
        for values in groups:
            for value in values:
                await wait_async(decode(value))

    shared = iter(by_key(pairs))
    await asyncio.gather(*(work_through(shared) for _ in range(WIDTH)))


def _enter(order):
    if order["customer"] in _running:
        Path(f"{GROUP}.overlap").touch()
    _running.add(order["customer"])


def _leave(order):
    done(order)
    _running.discard(order["customer"])


@atexit.register
def _save():
    if _logs[0]:
        Path(f"{GROUP}.{os.getpid()}.calls").write_bytes(b"".join(map(bytes, _logs)))
