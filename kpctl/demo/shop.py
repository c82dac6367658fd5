"""The demo's orders, and a billing handler that fails in several ways."""

import json
import random
from collections.abc import Iterator
from typing import Any

from kpctl.outcomes import Omit, Unretriable
from kpctl.record import Record

CURRENCIES = ("EUR", "USD", "GBP", "JPY")
_PRICES = {"MUG-01": 1250, "TEE-BLK-M": 2400, "CAP-RED": 1800, "BAG-XL": 5990, "PEN-3PK": 650}
_SHARDS = 16


def orders(count: int) -> Iterator[tuple[str, bytes]]:
    """Keys and values. The same every time."""
    draw = random.Random(7)
    for number in range(10_001, 10_001 + count):
        skus = draw.sample(sorted(_PRICES), draw.randint(1, 3))
        items = {sku: draw.randint(1, 4) for sku in skus}
        order: dict[str, Any] = {
            "id": f"o-{number}",
            "customer": draw.randint(1000, 9999),
            "currency": "EURO" if draw.random() < 0.008 else draw.choice(CURRENCIES),
            "total": sum(_PRICES[sku] * quantity for sku, quantity in items.items()),
            "items": [{"sku": sku, "quantity": quantity} for sku, quantity in items.items()],
            "test": draw.random() < 0.02,
        }
        if draw.random() < 0.004:
            del order["customer"]
        text = json.dumps(order)
        yield order["id"], (text[:40] if draw.random() < 0.002 else text).encode()


class Billing:
    """One database shard is down until `recover` is called."""

    def __init__(self) -> None:
        self._down = {3}

    def recover(self) -> None:
        self._down.clear()

    def handle(self, record: Record) -> None:
        order = record.json()
        if order["test"]:
            raise Omit("test order")
        if order["currency"] not in CURRENCIES:
            raise Unretriable(f"unknown currency {order['currency']}")
        self._charge(order, record.attempt)

    def _charge(self, order: dict[str, Any], attempt: int) -> None:
        if order["customer"] % _SHARDS in self._down:
            port = 40_000 + order["customer"]
            raise ConnectionError(f"billing-db refused 10.2.0.7:{port} for order {order['id']}")
        if order["total"] % 7 == 0 and attempt == 1:
            raise TimeoutError("the card gateway did not answer")
