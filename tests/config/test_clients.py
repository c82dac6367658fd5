"""An application's tuning must not stop any of kpctl's clients from starting."""

import pytest

from kpctl import Cluster
from tests.support.broker import free_port


@pytest.mark.parametrize(
    "settings",
    [
        {"max.poll.interval.ms": "10000"},
        {"group.protocol": "consumer", "session.timeout.ms": "9000", "heartbeat.interval.ms": "1"},
        {"group.protocol": "consumer", "group.remote.assignor": "range"},
        {"delivery.timeout.ms": "120000", "compression.codec": "gzip", "fetch.min.bytes": "9"},
    ],
    ids=lambda settings: ",".join(settings),
)
def test_every_kind_of_client_starts_in_silence(settings, capfd):
    cluster = Cluster(f"127.0.0.1:{free_port()}", settings)
    sticky = {"partition.assignment.strategy": "cooperative-sticky"}
    cluster.consumer(defaults=sticky, fixed={"group.id": "billing"}).close()
    cluster.reader().close()
    cluster.producer(fixed={"transactional.id": "t", "transaction.timeout.ms": 10_000}).close()
    cluster.admin_client().poll(0)
    assert capfd.readouterr().err == ""
