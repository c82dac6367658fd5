"""An async handler: many orders at a time, and each customer's in order.

kpctl consume -t orders -g notify --handler notify:handle --concurrency 64 --handler-timeout 5s
"""

import asyncio

from kpctl import Record


async def handle(record: Record) -> None:
    order = record.json()
    await asyncio.sleep(0.01)  # where a request to a mail service would go
    record.log.info("notified", customer=order["customer"])
