import pytest

from kpctl import DeadLetterQueue, ReplayOptions, Selection, plan_replay, run_replay
from tests.support.outage import Outage


@pytest.fixture
def outage(kafka):
    return Outage(kafka)


@pytest.fixture
def queue(cluster, outage):
    with DeadLetterQueue(cluster, outage.dlq) as queue:
        yield queue


@pytest.fixture
def replay(queue):
    def plan_and_run(selection=None, **options):
        plan = plan_replay(queue, selection or Selection(), ReplayOptions(**options))
        return run_replay(queue, plan)

    return plan_and_run


@pytest.fixture
def states(queue):
    return lambda: [letter.state for letter in queue.select(Selection(state="any"))]
