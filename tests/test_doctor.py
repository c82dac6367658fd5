import pytest

from kpctl.config.resolve import Config
from kpctl.dlq.ledger.writer import transactional_id
from kpctl.doctor.diagnosis import diagnose
from tests.support.availability import own_kafka
from tests.support.broker import free_port
from tests.support.plain import PlainKafka, unique

SOUND = {"retention.ms": "-1", "max.message.bytes": "2000000"}


@pytest.fixture
def config(bootstrap):
    return Config(bootstrap, {}, 30, {})


def faults(findings):
    return {(f.status, f.check, f.subject, f.fix) for f in findings if f.status != "ok"}


def test_a_new_consumer_is_healthy_and_nothing_is_created(cli, kafka):
    topic, group = kafka.create(), unique("billing")
    cli.write("kpctl.toml", f'[consume]\ntopics=["{topic}"]\ngroup="{group}"\nhandler="not:here"')
    out = cli("doctor").out
    assert "will be created when it is needed" in out
    assert out.endswith("0 problems, 0 warnings, 0 unknown\n")
    assert not [name for name in kafka.admin.list_topics().topics if name.startswith(group)]
    assert "does not exist" in cli("doctor", "--no-create-topics", expect=3).out


def test_each_fault_of_a_consumers_topics_comes_with_a_fix_that_works(cli, kafka):
    topic, group = kafka.create(), unique("billing")
    retry = kafka.create(name=f"{group}-{topic}-retry", config={"retention.ms": "3600000"})
    bad = {"cleanup.policy": "compact", "max.message.bytes": "500000", "retention.bytes": "9"}
    dead = kafka.create(name=f"{group}-{topic}-deadletter", config=bad)
    ledger = kafka.create(name=f"{dead}-ledger", partitions=1)
    command = ("doctor", "-t", topic, "-g", group, "--backoff", "2h", "-o", "json")
    report = cli(*command, expect=3).json()
    found = [f for f in report["findings"] if f["status"] != "ok"]
    assert not report["healthy"]
    assert {(f["status"], f["check"], f["subject"].split()[1]) for f in found} == {
        ("problem", "retention", retry),
        ("warning", "size", retry),
        ("problem", "compaction", dead),
        ("problem", "size", dead),
        ("warning", "retention", dead),
        ("warning", "retention", ledger),
    }
    assert "set retention.ms=-1 on it" in cli("doctor", dead, expect=3).out
    for finding in found:
        name, value = finding["fix"].split()[1].split("=")
        kafka.configure(finding["subject"].split()[1], {name: value})
    assert {finding["status"] for finding in cli(*command).json()["findings"]} == {"ok"}


def test_a_misspelt_topic_is_a_problem_and_a_dead_broker_is_exit_4(cli, kafka):
    topic = kafka.create(partitions=1)
    assert f"did you mean {topic}?" in cli("doctor", topic + "x", expect=3).out
    dead = cli("doctor", "-b", f"127.0.0.1:{free_port()}", "--timeout", "1s", expect=4)
    assert (dead.out, "no broker is listening" in dead.err) == ("", True)


def test_a_dead_letters_origin_is_examined(config, kafka):
    origin = kafka.create(config={"max.message.bytes": "3000000"})
    dead = kafka.create(config=SOUND)
    gone = unique("gone")
    kafka.send(dead, [{"headers": {"kp-origin-topic": name}} for name in (origin, gone)])
    assert {fault[:3] for fault in faults(diagnose(config, [dead], {}))} == {
        ("problem", "size", f"topic {dead}"),
        ("warning", "topic", f"topic {gone}"),
    }


def test_a_transaction_that_stays_open_is_a_problem(bootstrap, kafka):
    dead = kafka.create(partitions=1, config=SOUND)
    producer = kafka.producer({"transactional.id": unique("app")})
    producer.init_transactions()
    producer.begin_transaction()
    producer.produce(dead, b"x")
    producer.flush()
    findings = diagnose(Config(bootstrap, {}, 4, {}, read_only=True), [dead], {})
    producer.abort_transaction()
    assert [f.check for f in findings if f.status == "problem"] == ["transactions"]


def test_trying_transactions_does_not_fence_a_run_even_where_any_timeout_is_accepted():
    with own_kafka(properties={"transaction.max.timeout.ms": 2**31 - 1}) as broker:
        kafka = PlainKafka(broker.address())
        dead, other = kafka.create(config=SOUND), kafka.create()
        holder = kafka.producer({"transactional.id": transactional_id(dead)})
        holder.init_transactions()
        holder.begin_transaction()
        holder.produce(other, b"kept")
        holder.flush()
        findings = diagnose(Config(broker.address(), {}, 30, {}), [dead], {})
        holder.commit_transaction()
        assert "transactions can start" in [finding.detail for finding in findings]
        assert not faults(findings)
        assert kafka.partitions(f"{dead}-ledger") == 0
