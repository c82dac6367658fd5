from contextlib import ExitStack

import pytest

from kpctl import Cluster, DeadLetterQueue, Selection
from kpctl.dlq.marks import plan_discard, run_marks


@pytest.fixture
def fill(kafka, bootstrap):
    """Makes a dead-letter topic of the given records, and opens it."""
    with ExitStack() as stack:

        def fill(records=(), partitions=1, config=None, timeout=30):
            topic = kafka.create("reading-dlq", partitions, config)
            kafka.send(topic, records)
            return stack.enter_context(DeadLetterQueue(Cluster(bootstrap, timeout=timeout), topic))

        yield fill


@pytest.fixture
def discard():
    return lambda queue, *ids: run_marks(queue, plan_discard(queue, Selection(ids=ids)))
