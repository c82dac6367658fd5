from kpctl.kafka.admin import Admin
from kpctl.kafka.groups import committed_topics, describe_group
from tests.support.plain import unique, wait_until


def test_giving_up_on_a_slow_coordinator_does_not_abort_the_process(cluster, monkeypatch):
    with Admin(cluster) as admin:
        with monkeypatch.context() as impatient:
            impatient.setattr("kpctl.kafka.admin.ADVISORY_TIMEOUT", 0.001)
            found = committed_topics(admin, [unique("idle") for _ in range(200)])
        assert not any(found.values())
        assert not wait_until(lambda: describe_group(admin, unique("idle"))).exists
