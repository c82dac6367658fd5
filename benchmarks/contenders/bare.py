"""Plain confluent-kafka loops, at-least-once: the most that the client allows."""

import os
import signal
import sys
import time
from collections import Counter
from io import BytesIO
from pathlib import Path

from bare_read import scan
from confluent_kafka import Consumer, Producer
from msgspec.json import decode
from work import CONSUMER, DEADLETTER, GROUP, PRODUCER, TOPIC, done


def batches(take=lambda consumer: consumer.consume(1000, 0.01), before_commit=lambda: None):
    """As a member of the group, committing each second what the caller has finished."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    member = {"group.id": GROUP, "auto.offset.reset": "earliest", "enable.auto.commit": False}
    with Consumer(CONSUMER | member) as consumer:
        consumer.subscribe([TOPIC])
        due = 0
        while True:
            yield take(consumer)
            if time.monotonic() > due:
                before_commit()
                consumer.commit()
                due = time.monotonic() + 1


def acknowledged(error, _):
    if error:
        os.abort()


def connect(topic):
    producer = Producer(PRODUCER)
    producer.list_topics(topic)  # or the first record may wait a second for its topic
    return producer


def consume():
    for messages in batches():
        for message in messages:
            done(decode(message.value()))


def poll():
    for message in batches(lambda consumer: consumer.poll(0.1)):
        if message is not None:
            done(decode(message.value()))


def avro():
    import fastavro

    schema = fastavro.parse_schema(decode(os.environ["BENCH_SCHEMA"]))
    for messages in batches():
        for message in messages:
            done(fastavro.schemaless_reader(BytesIO(message.value()[5:]), schema))


def spawn(command):
    import subprocess

    for messages in batches():
        for message in messages:
            subprocess.run(command, shell=True, input=message.value(), check=True)
            done(decode(message.value()))


def forward():
    """Adds the headers of a dead letter, ready-made: nothing is raised and no trace is built."""
    producer = connect(DEADLETTER)
    fixed = [(f"kp-{n}", b"billing") for n in range(8)] + [("kp-trace", b"trace line\n" * 30)]
    for messages in batches(before_commit=producer.flush):
        for m in messages:
            done(decode(m.value()))
            headers = [*fixed, ("kp-offset", b"%d" % m.offset())]
            send = {"partition": m.partition(), "headers": headers, "on_delivery": acknowledged}
            producer.produce(DEADLETTER, m.value(), m.key(), **send)
        producer.poll(0)


def stats(topic):
    types = Counter(dict(m.headers())["kp-error-type"] for some in scan(topic) for m in some)
    print(types.total())


def copy(topic, destination):
    """Back to the origin without the failure's headers. A crash would send some twice."""
    producer = connect(destination)
    for turn, messages in enumerate(scan(topic), 1):
        for m in messages:
            headers = [header for header in m.headers() if not header[0].startswith("kp-")]
            send = {"partition": m.partition(), "headers": headers, "on_delivery": acknowledged}
            producer.produce(destination, m.value(), m.key(), **send)
        producer.poll(0) if turn % 50 else producer.flush()
    producer.flush()


def produce(topic, file):
    producer = connect(topic)
    with Path(file).open("rb") as lines:
        for number, line in enumerate(lines, 1):
            producer.produce(topic, line[:-1], on_delivery=acknowledged)
            if number % 50_000 == 0:
                producer.flush()
    producer.flush()


globals()[sys.argv[1]](*sys.argv[2:])
