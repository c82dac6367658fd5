"""Faults of the cluster. They come one at a time, on top of all the others."""

import time
from contextlib import ExitStack, contextmanager


class Outages:
    def __init__(self, brokers, lanes, random):
        self._brokers, self._lanes, self._random = brokers, lanes, random

    def play(self, brief):
        deck = [self.kill_leader, self.withdraw_permission]
        if not brief:
            deck += [self.kill_coordinator, self.kill_transaction_coordinator]
            deck += [self.lose_a_needed_replica, self.black_out]
        for fault in self._random.sample(deck, len(deck)):
            time.sleep(5)
            fault()

    def kill_leader(self):
        lane = self._random.choice(self._lanes)
        topic = self._random.choice([lane.topic, lane.dlq, lane.ledger])
        self._kill(self._brokers.leader_of(topic), "a partition's leader killed")

    def kill_coordinator(self):
        group = self._random.choice(self._lanes).group
        self._kill(self._brokers.coordinator_of(group), "a group's coordinator killed")

    def kill_transaction_coordinator(self):
        node = self._brokers.leader_of("__transaction_state")
        self._kill(node, "a transaction coordinator killed")

    def lose_a_needed_replica(self):
        topics = [name for lane in self._lanes for name in (lane.dlq, lane.ledger)]
        node = self._random.choice(self._brokers.nodes)
        with (
            self._fault("too few in-sync replicas"),
            self._brokers.needing_every_replica(*topics),
            self._brokers.down(node),
        ):
            time.sleep(25)

    def black_out(self):
        nodes = self._brokers.nodes
        with self._fault("the whole cluster down for a minute"), self._brokers.down(*nodes):
            time.sleep(60)

    def withdraw_permission(self):
        topics = [name for lane in self._lanes for name in (lane.retry, lane.dlq, lane.ledger)]
        fault = self._fault("write permission withdrawn and given back")
        with fault, self._brokers.unwritable(*topics):
            time.sleep(self._random.uniform(3, 6))

    def _kill(self, node, fault):
        with self._fault(fault), self._brokers.down(node):
            time.sleep(self._random.uniform(2, 9))

    @contextmanager
    def _fault(self, name):
        self._lanes[0].note(name)
        with ExitStack() as stack:
            for lane in self._lanes:
                stack.enter_context(lane.troubled())
            yield
