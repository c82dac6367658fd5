"""The built-in cluster, with the shop's orders in it and its consumer running."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from kpctl.demo.shop import Billing, orders
from kpctl.dlq.ledger.reading import ledger_name
from kpctl.errors import ClusterError
from kpctl.kafka.builtin import built_in_cluster
from kpctl.pipeline.consumer import Consumer
from kpctl.pipeline.policy import Policy
from kpctl.pipeline.route import Route
from kpctl.pipeline.runner import Summary
from kpctl.producer import Producer

TOPIC, GROUP = "orders", "billing"
RETRY_TOPIC, DEADLETTER_TOPIC = "billing-orders-retry", "billing-orders-deadletter"
ORDERS = 3000
_PATIENCE = 120


@dataclass(frozen=True)
class Stage:
    address: str
    billing: Billing
    consumer: Consumer

    def send_orders(self) -> None:
        with Producer(self.address) as producer:
            for key, value in orders(ORDERS):
                producer.send(TOPIC, value, key=key, headers={"source": "web-shop"})

    def settle(self, records: int) -> Summary:
        """Waits until so many records have come to an end since the start."""
        deadline = time.monotonic() + _PATIENCE
        while True:
            so_far = self.consumer.summary
            if so_far.handled + so_far.omitted + so_far.deadlettered >= records:
                return so_far
            if time.monotonic() > deadline or not self.consumer.running:
                self.consumer.close()  # raises what stopped it, if anything did
                raise ClusterError("the demo's consumer is not making progress")
            time.sleep(0.05)


@contextmanager
def stage() -> Iterator[Stage]:
    topics = (TOPIC, RETRY_TOPIC, DEADLETTER_TOPIC, ledger_name(DEADLETTER_TOPIC))
    billing = Billing()
    route = Route(TOPIC, billing.handle, policy=Policy(retries=2, backoff="200ms"))
    with built_in_cluster(topics) as address, Consumer(address, GROUP, route).start() as consumer:
        yield Stage(address, billing, consumer)
