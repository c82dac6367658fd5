"""A lane's consumers, and the faults that befall them."""

import time
from signal import SIGCONT, SIGKILL, SIGSTOP, SIGTERM

from confluent_kafka import ConsumerGroupTopicPartitions, KafkaException, TopicPartition
from confluent_kafka.admin import NewPartitions

from tests.chaos.cluster import SESSION_TIMEOUT, insist
from tests.support.plain import wait_until

_REWIND = 500


class Members:
    def __init__(self, lane, random):
        self.lane, self._random = lane, random
        self.running = []

    def deck(self, act):
        deck = [self.terminate, self.come_and_go] * 3 + [self.add_partition]
        if act != "clean":
            deck += [self.kill] * 5 + [self.freeze] * 2
        return [*deck, self.rewind] if act == "crashes" else deck

    def keep(self, count=2):
        """What a supervisor does."""
        self.running = [member for member in self.running if member.code is None]
        self.running += [self.lane.consume() for _ in range(count - len(self.running))]

    def stop_all(self):
        for member in self.running:
            member.send(SIGTERM)
        for member in self.running:
            member.wait()

    def terminate(self):
        self._end(SIGTERM)

    def kill(self):
        self._end(SIGKILL)

    def freeze(self):
        if (member := self._at_work()) and member.send(SIGSTOP):
            self.lane.note("consume: SIGSTOP past the session timeout")
            time.sleep(SESSION_TIMEOUT + self._random.uniform(1, 4))
            member.send(SIGCONT)

    def come_and_go(self, stay=(0.3, 4)):
        """The newcomer leaves at any moment, in the middle of its rebalance too."""
        guest = self.lane.consume()
        wait_until(lambda: guest.calls.exists() or guest.code is not None)
        time.sleep(self._random.uniform(*stay))
        if guest.send(SIGTERM):
            self.lane.note("consume: a member joins and leaves")
        guest.wait()

    def add_partition(self):
        lane = self.lane
        wanted = lane.partitions + 1

        def widen():
            if lane.kafka.partitions(lane.topic) != wanted:
                lane.kafka.admin.create_partitions([NewPartitions(lane.topic, wanted)])
                raise KafkaException("the partition is not there yet")

        insist(widen)
        lane.partitions = wanted
        lane.note("a partition added")

    def rewind(self):
        lane = self.lane

        def reset():
            now = lane.kafka.committed(lane.group, lane.topic)
            back = [TopicPartition(lane.topic, p, max(at - _REWIND, 0)) for p, at in now.items()]
            request = [ConsumerGroupTopicPartitions(lane.group, back)]
            lane.kafka.admin.alter_consumer_group_offsets(request)[lane.group].result()
            return time.time(), {at.partition: at.offset for at in back}

        self.stop_all()
        if lane.kafka.committed(lane.group, lane.topic):
            lane.resets.append(insist(reset))
            lane.note("offsets reset by an operator")

    def _end(self, number):
        if (member := self._at_work()) and member.send(number):
            self.lane.note(f"consume: {number.name}")
            member.wait()

    def _at_work(self):
        started = [member for member in self.running if member.calls.exists()]
        return self._random.choice(started) if started else None
