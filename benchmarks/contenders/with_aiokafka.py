"""aiokafka in batches, committing each second."""

import asyncio
import signal
import sys
import time

import work
from aiokafka import AIOKafkaConsumer
from msgspec.json import decode
from work import done


async def parse(records):
    for record in records:
        done(decode(record.value))


async def wait(records):
    await work.wait_in_key_order((record.key, record.value) for record in records)


async def main(handle):
    stop = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stop.set)
    async with AIOKafkaConsumer(
        work.TOPIC,
        bootstrap_servers=work.BOOTSTRAP,
        group_id=work.GROUP,
        auto_offset_reset="earliest",
        enable_auto_commit=False,
        fetch_max_wait_ms=50,
    ) as consumer:
        due = time.monotonic() + 1
        while not stop.is_set():
            found = await consumer.getmany(timeout_ms=100, max_records=work.BATCH)
            await handle([record for records in found.values() for record in records])
            if time.monotonic() > due:
                await consumer.commit()
                due = time.monotonic() + 1


asyncio.run(main(globals()[sys.argv[1]]))
