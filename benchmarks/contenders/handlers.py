"""What `kpctl consume` and `kpctl dlq` are given to call."""

import time

import work
from work import done

STUCK_FOR = 10


def parse(record):
    done(record.json())


async def parse_async(record):
    done(record.json())


def parse_batch(records):
    for record in records:
        done(record.json())


def accept(record):
    record.json()


def decode(record):
    done(record.decode())


def wait(record):
    work.wait(record.json())


async def wait_async(record):
    await work.wait_async(record.json())


def fail(record):
    work.fail(record.json())


def fail_a_tenth(record):
    order = record.json()
    if order["id"] % 10 == 0:
        if record.attempt == 1:
            done(order)
        raise TimeoutError(f"no answer for order {order['id']}")
    done(order)


def stick(record):
    order = record.json()
    if order["id"] == 0:
        time.sleep(STUCK_FOR)
    done(order)


def compute(record):
    sum(range(20_000))
    done(record.json())


def mend(record):
    return record.value.replace(b'"EUR"', b'"USD"')
