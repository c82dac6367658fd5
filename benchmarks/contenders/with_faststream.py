"""FastStream's batch mode on either of its clients, acknowledging after each batch.

Its logging and type casting are off, and its decoder is the JSON parser that everyone uses.
"""

import asyncio
import sys

import work
from faststream import AckPolicy, FastStream
from msgspec.json import decode
from work import done


async def parse(orders):
    for order in orders:
        done(order)


async def decode_all(batch):
    return [decode(value) for value in batch.body]


async def keyed(batch):
    if client == "confluent":
        return [(message.key(), message.value()) for message in batch.raw_message]
    return [(record.key, record.value) for record in batch.raw_message]


client, task = sys.argv[1:]
if client == "confluent":
    from faststream.confluent import KafkaBroker

    broker = KafkaBroker(work.BOOTSTRAP, config=work.CONSUMER, logger=None, apply_types=False)
else:
    from faststream.kafka import KafkaBroker

    broker = KafkaBroker(work.BOOTSTRAP, logger=None, apply_types=False)

handler, decoder = (parse, decode_all) if task == "parse" else (work.wait_in_key_order, keyed)
broker.subscriber(
    work.TOPIC,
    group_id=work.GROUP,
    auto_offset_reset="earliest",
    fetch_max_wait_ms=50,
    batch=True,
    max_records=work.BATCH,
    ack_policy=AckPolicy.ACK,
    decoder=decoder,
)(handler)
asyncio.run(FastStream(broker, logger=None).run())
