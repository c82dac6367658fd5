"""Arroyo, committing each second. Its metrics go nowhere unless a backend is configured."""

import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import work
from arroyo import Topic
from arroyo.backends.kafka import KafkaConsumer, KafkaProducer, build_kafka_consumer_configuration
from arroyo.dlq import DlqPolicy, InvalidMessage, KafkaDlqProducer
from arroyo.processing import StreamProcessor
from arroyo.processing.strategies import CommitOffsets, ProcessingStrategyFactory, RunTask
from arroyo.processing.strategies.batching import BatchStep
from msgspec.json import decode
from work import done

pool = ThreadPoolExecutor(work.WIDTH)


def parse(message):
    done(decode(message.payload.value))


def fail(message):
    """Arroyo's dead letters carry no error, and logging each one is switched off."""
    try:
        work.fail(decode(message.payload.value))
    except ValueError as error:
        place = message.value.partition, message.value.offset
        raise InvalidMessage(*place, log_exception=False) from error


def wait(batch):
    """`RunTaskInThreads` keeps no key order, so each batch is grouped by key."""

    def work_through(groups):
        for values in groups:
            for value in values:
                work.wait(decode(value))

    shared = iter(work.by_key((each.payload.key, each.payload.value) for each in batch.payload))
    list(pool.map(work_through, [shared] * work.WIDTH))


class Factory(ProcessingStrategyFactory):
    def create_with_partitions(self, commit, partitions):
        step = RunTask(task, CommitOffsets(commit))
        return BatchStep(work.BATCH, 0.25, step) if task is wait else step


task = globals()[sys.argv[1]]
settings = build_kafka_consumer_configuration(work.CONSUMER, work.GROUP)
settings["auto.commit.interval.ms"] = 1000
producer = KafkaProducer(work.PRODUCER, use_simple_futures=True) if task is fail else None
if producer:  # as the other contenders do, or the first record may wait a second for its topic
    producer._KafkaProducer__producer.list_topics(work.DEADLETTER)
policy = producer and DlqPolicy(KafkaDlqProducer(producer, Topic(work.DEADLETTER)))
processor = StreamProcessor(
    KafkaConsumer(settings), Topic(work.TOPIC), Factory(), dlq_policy=policy
)
signal.signal(signal.SIGTERM, lambda *_: processor.signal_shutdown())
processor.run()
if producer:
    producer.close().result()
