"""A plain handler.

kpctl consume -t orders -g billing --handler billing:handle
"""

from kpctl import Omit, Record, Unretriable

CURRENCIES = {"EUR", "USD", "GBP"}


def handle(record: Record) -> None:
    order = record.json()
    if order.get("test"):
        raise Omit("test order")
    if order["currency"] not in CURRENCIES:
        raise Unretriable(f"unknown currency {order['currency']}")
    record.log.info("charged", order=order["id"], total=order["total"])
