"""Replays against real consumers: who gets the copy, and what is said of it."""

import pytest

from kpctl import Consumer, Policy, Route, Selection, plan_replay, run_replay
from kpctl.dlq.replay.outcome import wait_for_outcome
from tests.support.outage import numbered
from tests.support.plain import unique, wait_until


def test_a_copy_is_pending_until_its_group_commits_past_it(outage, queue):
    outage.fail(3)
    plan = plan_replay(queue, Selection())
    result = run_replay(queue, plan)
    assert wait_for_outcome(queue, plan, result, 0) == (0, 0, 3)
    assert result.shortfall.exit_code == 5

    outage.commit({0: 2})
    assert wait_for_outcome(queue, plan, result, 0) == (2, 0, 1)


def test_a_failure_that_lost_kpctls_headers_is_known_by_its_origin(outage, queue):
    outage.fail(2)
    plan = plan_replay(queue, Selection())
    result = run_replay(queue, plan)
    outage.fail(1, origin_offset=1)
    outage.handle_copies()
    assert wait_for_outcome(queue, plan, result, 0) == (1, 1, 0)


def test_a_copy_that_waits_on_a_retry_topic_of_any_name_is_not_handled(outage, queue, cluster):
    def handle(record):
        if record.json()["n"] == 1:
            raise TimeoutError

    outage.fail(3)
    plan = plan_replay(queue, Selection())
    result = run_replay(queue, plan)
    route = Route(outage.topic, handle, policy=Policy(backoff=600), retry_topic=unique("later"))
    with Consumer(cluster, outage.group, route) as billing:
        billing.start()
        wait_until(lambda: outage.kafka.committed(outage.group, outage.topic)[0] >= 3)
        assert wait_for_outcome(queue, plan, result, 0) == (2, 0, 1)


def test_a_canary_that_nobody_handles_holds_back_the_rest(outage, replay):
    outage.fail(10)
    result = replay(canary=3, wait=0)
    assert (result.sent, result.complete, result.outcome) == (3, False, (0, 0, 3))
    assert outage.values() == numbered(range(3))


@pytest.mark.parametrize("to", [None, "retry"])
def test_only_the_group_that_failed_handles_the_copy(outage, replay, cluster, to):
    billed, emailed = [], []
    outage.fail(2)
    email = Consumer(cluster, unique("email"), Route(outage.topic, emailed.append))
    with email, Consumer(cluster, outage.group, Route(outage.topic, billed.append)) as billing:
        billing.start()
        wait_until(lambda: outage.kafka.partitions(f"{outage.group}-{outage.topic}-retry"))
        assert replay(to=to, wait=60).outcome == (2, 0, 0)
        email.run(until_drained=True)

    assert [(record.topic, record.attempt) for record in billed] == [(outage.topic, 1)] * 2
    assert emailed == []
    assert len(outage.copies()) == (0 if to else 2)


def test_a_record_that_always_fails_gets_fresh_budgets_until_the_cap_and_does_not_grow(
    outage, replay, cluster
):
    attempts = []

    def handle(record):
        attempts.append(record.attempt)
        raise ValueError("x" * 200_000)

    outage.fail(1)
    route = Route(outage.topic, handle, policy=Policy(retries=1, backoff=0))
    with Consumer(cluster, outage.group, route) as billing:
        billing.start()
        for _ in range(50):
            assert replay(max_replays=50, wait=60).outcome == (0, 1, 0)
        assert replay(max_replays=50).skipped == 1

    assert attempts == [1, 2] * 50
    letters = [dict(message.headers()) for message in outage.kafka.read(outage.dlq)[1:]]
    assert [int(headers["kp-replays"]) for headers in letters] == list(range(1, 51))
    sizes = [sum(map(len, headers.values())) for headers in letters]
    assert max(sizes) < min(sizes) + 50 < 10_000
