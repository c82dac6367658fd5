import pytest

from kpctl import DeadLetterQueue, ReplayOptions, Selection, plan_replay, run_replay
from kpctl.errors import Denied
from tests.support.outage import Outage, numbered


@pytest.fixture
def outage(secure):
    outage = Outage(secure.plain)
    outage.fail(2)
    return outage


def open_as(secure, outage, *permissions):
    user = secure.user(("Read", "Topic", outage.dlq), ("All", "Topic", outage.ledger), *permissions)
    return DeadLetterQueue(user.cluster, outage.dlq)


@pytest.mark.parametrize("transactional", [True, False])
def test_an_unwritable_destination_marks_nothing(secure, outage, transactional):
    rights = [
        ("Describe", "Topic", outage.topic),
        ("Write", "TransactionalId", f"kpctl-{outage.dlq}"),
    ]
    with open_as(secure, outage, *rights) as queue:
        plan = plan_replay(queue, Selection(), ReplayOptions(transactional=transactional))
        with pytest.raises(Denied, match=outage.topic):
            run_replay(queue, plan)
        assert len(list(queue.select())) == 2
    assert outage.copies("read_uncommitted") == []


def test_where_transactions_are_denied_the_error_names_the_way_round(secure, outage):
    with open_as(secure, outage, ("Write", "Topic", outage.topic)) as queue:
        with pytest.raises(Denied, match="--no-transaction"):
            run_replay(queue, plan_replay(queue, Selection()))
        for _ in range(2):
            run_replay(queue, plan_replay(queue, Selection(), ReplayOptions(transactional=False)))
    assert outage.values() == numbered([0, 1])
