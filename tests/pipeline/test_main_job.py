"""Produce, consume, list and replay, as the README does it."""

import json
from collections import Counter

import pytest

from tests.support.broker import free_port
from tests.support.cli import Cli

BILLING = """
import os
from kpctl import Omit, Unretriable

def handle(record):
    order = record.json()
    with open("calls", "a") as calls:
        print(order["id"], file=calls)
    kind = None if os.path.exists("fixed") else order["id"] % 10
    if kind == 0 or (kind == 1 and record.attempt == 1):
        raise TimeoutError("the database is down")
    if kind == 2:
        raise Unretriable("unknown currency")
    if kind == 3:
        raise Omit("test order")
"""


def test_failures_are_retried_dead_lettered_and_replayed_once(shop, cli, tmp_path_factory):
    cli.write("billing.py", BILLING)
    calls = cli.folder / "calls"
    orders = "".join(json.dumps({"id": number}) + "\n" for number in range(1000))
    consume = [*shop.consume, "--handler", "billing:handle", "--backoff", "20ms", "--until-drained"]
    cli("produce", "-t", shop.topic, stdin=orders.encode())

    summary = cli(*consume, "-o", "json").json()
    assert summary == {"handled": 700, "omitted": 100, "retried": 400, "deadlettered": 200}
    assert len(calls.read_text().split()) == 1400
    letters = cli("dlq", "list", shop.dead, "-o", "jsonl").jsonl()
    assert Counter((row["error"]["type"], row["attempts"]) for row in letters) == {
        ("TimeoutError", 4): 100,
        ("Unretriable", 1): 100,
    }

    calls.unlink()
    cli.write("fixed", "")
    replay = ["dlq", "replay", shop.dead, "--all", "--yes", "-o", "json"]
    assert cli(*replay).json()["sent"] == 200
    assert cli(*consume, "-o", "json").json()["handled"] == 200
    assert sorted(map(int, calls.read_text().split())) == sorted(r["value"]["id"] for r in letters)
    with Cli(tmp_path_factory.mktemp("colleague"), shop.kafka.bootstrap) as colleague:
        assert colleague(*replay).json()["sent"] == 0


def test_another_group_sees_neither_the_retries_nor_the_replay(shop, cli):
    seen = []
    shop.send(range(10))
    assert shop.drain(lambda record: 1 / 0).deadlettered == 10
    cli("dlq", "replay", shop.dead, "--all", "--yes")
    other = shop.drain(lambda record: seen.append(int(record.value)), group=f"{shop.group}-email")
    assert (sorted(seen), other.retried) == (list(range(10)), 0)
    assert {dict(m.headers())["kp-group"] for m in shop.dead_letters()} == {shop.group.encode()}
    assert shop.drain(lambda record: None).handled == 10


@pytest.mark.parametrize(
    ("words", "says"),
    [
        ("-t t --handler ok:handle", "no consumer group"),
        ("-g g --handler ok:handle", "no topic"),
        ("-t t -g g", "no handler"),
        ("-t t -g g --handler ok", "module:name"),
        ("-t t -g g --handler ok:nothing", "has no attribute 'nothing'"),
        ("-t t -g g --handler ok:no_argument", "must take one argument"),
        ("-t t -g g --handler ok:lazy", "yield"),
        ("-t t -g g --handler broken:handle", "No module named 'absent_driver'"),
        ("-t t -g g --handler ok:handle --exec true", "not both"),
        ("-t t -g g --exec true --batch-size 5", "no --batch-size"),
        ("-t t -g g --exec true --backoff soon", "'soon' is not a duration"),
        ("-t t -g g --exec true --retries -1", "retries must be"),
        ("-t t -g g --exec true --concurrency 0", "concurrency must be"),
        ("-t t -g g --exec true --park 17", "topic:partition:offset"),
        ("-t t -g g --exec true --park other:0:17", "does not read"),
        ("-t t -g g --exec true --retry-topic t", "retry topic t collides with a consumed"),
        ("-t t -g g --exec true --deadletter-topic t", "letter topic t collides with a consumed"),
        ("-t t -g g --exec true --retry-topic x --deadletter-topic x", "collides with a retry"),
        ("-t t -t g-t-retry -g g --exec true", "collides"),
        ("-t t -g g --exec true -X enable.auto.offset.store=true", "enable.auto.offset.store"),
    ],
)
def test_bad_input_is_one_line_and_exit_2_before_any_connection(offline_cli, words, says):
    offline_cli.write("ok.py", "def handle(r): ...\ndef no_argument(): ...\ndef lazy(r): yield\n")
    offline_cli.write("broken.py", "import absent_driver\n")
    result = offline_cli("consume", *words.split(), "-b", f"127.0.0.1:{free_port()}", expect=2)
    assert says in result.err
    assert len(result.err.splitlines()) == 1


def test_no_address_says_how_to_give_one(offline_cli):
    result = offline_cli("consume", "-t", "t", "-g", "g", "--exec", "true", expect=2)
    assert "KPCTL_BOOTSTRAP" in result.err


def test_a_dead_broker_or_a_misspelt_topic_is_exit_4_and_no_count(shop, cli):
    common = ["consume", "-g", shop.group, "--exec", "true", "--until-drained", "-o", "json"]
    dead = ["-b", f"127.0.0.1:{free_port()}", "--timeout", "1s"]
    for words, says in (([shop.topic, *dead], "refused"), ([f"{shop.topic}x"], "did you mean")):
        result = cli(*common, "-t", *words, expect=4)
        assert says in result.err
        assert result.out == ""
    assert not shop.kafka.partitions(f"{shop.topic}x")


def test_kpctl_toml_gives_each_topic_its_own_handler_and_policy(shop, cli, kafka):
    refunds = kafka.create("refunds")
    shop.send([1])
    kafka.send(refunds, [b"2"])
    cli.write(
        "app.py",
        "def note(text):\n    print(text, file=open('log', 'a'))\n"
        "def order(r): note(f'order {r.attempt}'); raise OSError\n"
        "async def refund(r): note(f'refund {r.attempt}'); raise OSError\n"
        "def own(attempt): note('own'); return 0\n"
        "def shared(attempt): note('shared'); return 0\n",
    )
    cli.write(
        "kpctl.toml",
        f"""
        [consume]
        group = "{shop.group}"
        retries = 1
        backoff_fn = "app:shared"
        [consume.topics.{shop.topic}]
        handler = "app:order"
        [consume.topics.{refunds}]
        handler = "app:refund"
        retries = 2
        backoff_fn = "app:own"
        """,
    )
    assert cli("consume", "--until-drained", "-o", "json").json()["deadlettered"] == 2
    assert sorted((cli.folder / "log").read_text().splitlines()) == [
        *("order 1", "order 2", "own", "own", "refund 1", "refund 2", "refund 3", "shared")
    ]


@pytest.mark.parametrize(
    ("setting", "says"),
    [("retrys = 2", "did you mean retries?"), ("concurrency = 'many'", "cannot be 'many'")],
)
def test_a_bad_key_in_the_consume_table_is_named(offline_cli, setting, says):
    offline_cli.write("kpctl.toml", f"[consume]\n{setting}\n")
    assert says in offline_cli("consume", "-t", "t", "-g", "g", "--exec", "true", expect=2).err
