"""Plain clients that feed the main topics and watch the dead-letter topics."""

import time
from contextlib import contextmanager, suppress
from threading import Event, Thread

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaException, TopicPartition

from tests.chaos.lane import PARTITIONS
from tests.chaos.records import KEYS, SENT_AT, SIZE_LIMIT, content_of

_OUTLAST_ANYTHING = {
    "message.timeout.ms": 0,
    "queue.buffering.max.messages": 0,
    "reconnect.backoff.max.ms": 1000,
    "delivery.report.only.error": True,
    "batch.size": SIZE_LIMIT // 2,
    "linger.ms": 50,
}


def feed(lanes, records, seconds):
    """Sends each lane that many more records, evenly. The checker notices any that never came."""
    producer = lanes[0].kafka.producer(_OUTLAST_ANYTHING)
    began, first = time.monotonic(), lanes[0].sent
    widths = dict.fromkeys(lanes, PARTITIONS)
    share = 0
    while share < 1:
        time.sleep(0.1)
        share = min((time.monotonic() - began) / seconds, 1)
        numbers = range(lanes[0].sent, first + int(records * share))
        contents = list(map(content_of, numbers))
        for lane in lanes:
            if widths[lane] < lane.partitions:
                with suppress(KafkaException):
                    known = producer.list_topics(lane.topic, timeout=1).topics[lane.topic]
                    widths[lane] = max(widths[lane], len(known.partitions))
            for number, (key, value, headers) in zip(numbers, contents, strict=True):
                partition = number % KEYS % widths[lane]
                producer.produce(
                    lane.topic, value, key, partition, timestamp=SENT_AT, headers=headers
                )
            lane.sent = numbers.stop
        producer.poll(0)
    assert producer.flush(300) == 0


@contextmanager
def witness(lanes):
    """Keeps each dead letter before a purge can take it, and tells when a writer is at work."""
    by_dlq = {lane.dlq: lane for lane in lanes}
    by_ledger = {name: lane for lane in lanes for name in (lane.ledger, f"{lane.archive}-ledger")}
    settings = {
        "group.id": "witness",
        "enable.auto.commit": False,
        "auto.offset.reset": "earliest",
        "isolation.level": "read_uncommitted",
        "fetch.wait.max.ms": 100,
        "reconnect.backoff.max.ms": 500,
        "topic.metadata.refresh.interval.ms": 2000,
    }
    places = [(name, n) for name in by_dlq for n in range(PARTITIONS)] + [(n, 0) for n in by_ledger]
    stop = Event()

    def watch():
        with Consumer({**lanes[0].kafka.settings, **settings}) as consumer:
            consumer.assign([TopicPartition(*place, OFFSET_BEGINNING) for place in places])
            while not stop.is_set():
                for message in consumer.consume(5000, 0.02):
                    if message.error():
                        continue
                    if lane := by_dlq.get(message.topic()):
                        lane.letters[message.partition(), message.offset()] = message
                        lane.witnessed[message.partition()] = message.offset() + 1
                    else:
                        by_ledger[message.topic()].ledger_writes += 1

    thread = Thread(target=watch, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
