"""The least that a script can do to connect and read a topic. It prints the count."""

import os
import sys

from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition

# As kpctl sets them for reading.
SETTINGS = {
    "bootstrap.servers": os.environ["KPCTL_BOOTSTRAP"],
    "group.id": "bare",
    "enable.auto.commit": False,
    "fetch.queue.backoff.ms": 10,
    "fetch.wait.max.ms": 5,
    "reconnect.backoff.ms": 20,
}


def scan(topic):
    with Consumer(SETTINGS) as consumer:
        numbers = consumer.list_topics(topic).topics[topic].partitions
        places = [TopicPartition(topic, number, OFFSET_BEGINNING) for number in numbers]
        left = sum(consumer.get_watermark_offsets(place)[1] for place in places)
        consumer.assign(places)
        while left:
            messages = consumer.consume(min(left, 1000), 0.1)
            left -= len(messages)
            yield messages


if __name__ == "__main__":
    print(sum(map(len, scan(sys.argv[1]))))
