import pytest

from tests.support.plain import unique


def test_a_command_consumes_a_subscription_with_no_kafka_configured(pubsub, offline_cli):
    path = pubsub.subscription([b"a\n", b"b\n", b"c\n"])
    flags = ["--pubsub", path, "--concurrency", 2, "--until-drained", "-o", "json"]
    result = offline_cli("consume", "--exec", "cat >> seen", *flags)
    assert result.json() == {"handled": 3, "omitted": 0, "retried": 0, "deadlettered": 0}
    assert sorted((offline_cli.folder / "seen").read_text().split()) == ["a", "b", "c"]
    assert pubsub.waiting(path) == []


def test_equal_messages_from_two_processes_are_separate_dead_letters(pubsub, cli, kafka):
    path, dead, fixed = pubsub.subscription([b"same"] * 6), unique("dead"), kafka.create("fixed")
    cli.write("kpctl.toml", f'[consume]\npubsub = "{path}"\ndeadletter_topic = "{dead}"\n')
    flags = ["--processes", 2, "--until-drained", "-o", "json"]
    assert cli("consume", "--exec", "exit 65", *flags).json()["deadlettered"] == 6
    cli("dlq", "replay", dead, "--all", "--to", fixed, "--yes")
    assert [message.value() for message in kafka.read(fixed)] == [b"same"] * 6


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--pubsub", "jobs"], "write projects/P/subscriptions/S"),
        (["-t", "orders"], "--topic does not apply"),
        (["--retries", "2"], "--retries needs --deadletter-topic"),
        (["--deadletter-topic", "dead"], "no broker address"),
    ],
)
def test_flags_that_cannot_work_on_a_subscription_are_refused(offline_cli, flags, message):
    command = ["consume", "--pubsub", "projects/shop/subscriptions/jobs", "--exec", "true"]
    assert message in offline_cli(*command, *flags, expect=2).err
