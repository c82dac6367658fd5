from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from kpctl.kafka.sizes import SAFE_BATCH_BYTES
from kpctl.kafka.transactions import Fenced, Transactions

CONTESTS, TAKEOVERS = 8, 25
"""About one takeover in a hundred meets a commit, which the broker fails as "unknown error"."""


def test_a_writer_knows_it_was_fenced_wherever_the_takeover_lands(kafka, cluster):
    topic = kafka.create("ledger", CONTESTS)

    def take_over(partition):
        writer = Transactions(cluster, f"{topic}-{partition}", SAFE_BATCH_BYTES)
        writer.take_over(topic)
        return writer

    def write_until_stopped(writer, partition, writing):
        while True:
            with writer.transaction():
                writer.producer.produce(topic, b"entry", None, partition, writer.check_delivery)
            writing.set()

    def contest(partition):
        writer = take_over(partition)
        for _ in range(TAKEOVERS):
            loser = pool.submit(write_until_stopped, writer, partition, writing := Event())
            assert writing.wait(60)
            writer = take_over(partition)
            with pytest.raises(Fenced):
                loser.result()

    with ThreadPoolExecutor(2 * CONTESTS) as pool:
        list(pool.map(contest, range(CONTESTS)))
