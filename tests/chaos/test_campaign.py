"""The campaign in short, and proof that its checker can fail."""

import random
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from signal import SIGKILL

import pytest

from kpctl import Cluster
from kpctl.kafka.admin import Admin
from tests.chaos.campaign import Campaign, open_lanes, settle
from tests.chaos.checker import Findings, check
from tests.chaos.cluster import Brokers
from tests.chaos.operators import Operators
from tests.chaos.traffic import feed
from tests.support.availability import unavailable
from tests.support.broker import BrokerUnavailable
from tests.support.outage import Outage
from tests.support.plain import wait_until

pytestmark = pytest.mark.timeout(900)


@pytest.fixture(scope="module")
def brokers():
    try:
        with Brokers() as brokers:
            yield brokers
    except BrokerUnavailable as error:
        unavailable(str(error))


def sabotaged(brokers, folder, sabotage):
    return open_lanes(brokers, folder, ["eager"], program=("tests.chaos.sabotage", sabotage))


def violations(lane):
    lane.program = ("kpctl",)
    settle(Operators(lane, random.Random(1)))
    return set(check(lane, Findings()).violations)


def test_the_checker_catches_a_commit_before_the_acknowledgement(brokers, tmp_path):
    with sabotaged(brokers, tmp_path, "commit_before_the_acknowledgement") as [lane]:
        feed([lane], 2000, 0.1)
        with lane.troubled(), brokers.unwritable(lane.retry, lane.dlq):
            lane.consume("--until-drained").wait()
        assert violations(lane) == {"lost"}


def test_the_checker_catches_a_ledger_written_outside_the_transaction(brokers, tmp_path):
    with sabotaged(brokers, tmp_path, "ledger_outside_the_transaction") as [lane]:
        feed([lane], 2000, 0.1)
        lane.consume("--until-drained").succeed()
        replay = Operators(lane, random.Random(1)).replay()
        wait_until(lambda: len(lane.kafka.read(lane.topic)) > lane.sent)
        replay.send(SIGKILL)
        replay.wait()
        assert "replayed twice" in violations(lane)


def test_a_partition_whose_leader_just_died_never_looks_empty(brokers):
    outage = Outage(brokers.plain, partitions=6)
    outage.fail(60)
    with Admin(Cluster(brokers.address(), timeout=60)) as admin:
        topic = admin.describe(outage.dlq)
        moments = ["end", "stable", "start", 1_000_000_000_000]
        before = [admin.offsets(topic, at) for at in moments]
        with brokers.down(brokers.leader_of(outage.dlq)), ThreadPoolExecutor(4) as pool:
            assert list(pool.map(partial(admin.offsets, topic), moments)) == before


def test_no_promise_is_broken_in_a_short_campaign(brokers, tmp_path):
    with open_lanes(brokers, tmp_path) as lanes:
        findings = Campaign(brokers, lanes, seed=1, pause=1.5, brief=True).run(60_000, 40, 12)
    assert not findings.violations, "\n".join(findings.lines())
    assert findings.figures["dead letters replayed"] > 1000
