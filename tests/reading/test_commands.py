import json
import os
import pty
import signal
import subprocess

import pytest
from confluent_kafka import Producer
from rich.cells import cell_len

from tests.support.broker import free_port
from tests.support.letters import letter
from tests.support.plain import PlainKafka, unique

HOSTILE = "[/x][b \x1b[31m\x9b\u202e"
SPELT = r"[/x][b \x1b[31m\x9b\u202e"


def on_terminal(cli, *args, env=None):
    ours, theirs = pty.openpty()
    env = {"TERM": "xterm", "NO_COLOR": "", **(env or {})}
    process = cli.start(*args, stdout=theirs, stderr=subprocess.DEVNULL, env=env)
    os.close(theirs)
    shown = b""
    with os.fdopen(ours, "rb", buffering=0) as screen, pytest.raises(OSError):
        while chunk := screen.read(65536):
            shown += chunk
    return process.wait(), shown.decode()


def test_list_prints_the_documented_shape_with_every_digit(cli, fill):
    value = '{"id":9007199254740993,\n"x":1.10,"y":1e400}'
    headers = [("a", "1"), ("b", None), ("a", ""), ("c", b"\xc3\x28")]
    queue = fill([letter(7, value=value, headers=headers, timestamp=1798884000000)])
    result = cli("dlq", "list", queue.topic.name, "-o", "jsonl")
    assert '{"id":9007199254740993, "x":1.10,"y":1e400}' in result.out
    [row] = result.jsonl()
    assert row.pop("error")["type"] == "TimeoutError"
    assert row.pop("cause") == queue.get("0:0").cause
    del row["value"]
    assert row == {
        "id": "0:0",
        "partition": 0,
        "offset": 0,
        "timestamp": "2027-01-02T10:00:00.000Z",
        "state": "open",
        "dialect": "kpctl",
        "group": "billing",
        "attempts": 4,
        "replays": 0,
        "origin": {"topic": "orders", "partition": 0, "offset": 7},
        "key": "o-7",
        "headers": [["a", "1"], ["b", None], ["a", ""], ["c", {"base64": "wyg="}]],
    }
    assert cli("dlq", "list", queue.topic.name, "--key", "none", "-o", "json").json() == []


def test_null_empty_and_the_word_null_look_different(cli, fill):
    headers = [("a", None), ("b", ""), ("a", "null")]
    topic = fill([letter(key=data, value=data, headers=headers) for data in (None, "", "null")])
    topic = topic.topic.name
    rows = cli("dlq", "list", topic, "-o", "json").json()
    assert [(row["key"], row["value"]) for row in rows] == [(None,) * 2, ("",) * 2, ("null",) * 2]
    table = cli("dlq", "list", topic).out.splitlines()[1:]
    assert [line.split()[-1] for line in table] == ["(null)", "(empty)", "null"]
    shown = [cli("dlq", "show", topic, f"0:{offset}").out for offset in range(3)]
    assert [text.partition("\nValue ")[2] for text in shown] == [
        "(null: a tombstone)\n",
        "(empty: 0 bytes)\n",
        "(text, 4 bytes)\nnull\n",
    ]
    assert 'a: (null)\nb: (empty)\na: "null"\n' in shown[0]


def test_show_gives_the_exact_bytes_but_not_to_a_terminal(cli, fill):
    topic = fill([letter(value=bytes(range(256)))]).topic.name
    assert cli("dlq", "show", topic, "0:0", "--raw").raw == bytes(range(256))
    assert on_terminal(cli, "dlq", "show", topic, "0:0", "--raw") == (2, "")
    dump = cli("dlq", "show", topic, "0:0", "--hex", "--part", "key").out
    assert dump.split() == ["00000000", "6f", "2d", "30", "|o-0|"]


def test_markup_and_escape_codes_are_shown_literally(cli, fill):
    record = letter(key=HOSTILE, value=HOSTILE, message=HOSTILE, headers=[(HOSTILE, HOSTILE)])
    topic = fill([record]).topic.name
    for command, times in [
        (("list", topic, "--grep", HOSTILE), 3),
        (("stats", topic, "--by", "key"), 2),
        (("show", topic, "0:0"), 6),
    ]:
        code, shown = on_terminal(cli, "dlq", *command, env={"NO_COLOR": "1", "COLUMNS": "200"})
        assert (code, shown.count(SPELT)) == (0, times)
        assert "\x1b" not in shown
    assert "\x1b" not in cli("dlq", "list", topic, "--cause", HOSTILE, expect=2).err


def test_json_on_a_terminal_holds_no_control_character(cli, fill):
    text = "\x9b31m\x7f\u202e\U000e0041é"
    topic = fill([letter(key=text, value=f'"{text}"')]).topic.name
    for command in (("list", topic), ("show", topic, "0:0"), ("export", topic, "--out", "-")):
        shown = on_terminal(cli, "dlq", *command, "-o", "jsonl")[1].strip()
        assert shown.isprintable()
        assert json.loads(shown)["key"] == json.loads(shown)["value"] == text


def test_a_terminal_gets_a_highlighted_trace(cli, fill):
    _, shown = on_terminal(cli, "dlq", "show", fill([letter()]).topic.name, "0:0")
    assert "\x1b[31mTimeoutError: order 0 timed out" in shown


@pytest.mark.parametrize("command", ["list", "stats"])
def test_tables_fit_the_terminal(cli, fill, command):
    records = [letter(n, key="注文" * n, message="失敗 " * 9 * n) for n in range(1, 12)]
    lines = cli("dlq", command, fill(records).topic.name, env={"COLUMNS": "80"}).out.splitlines()
    assert max(map(cell_len, lines)) <= 80
    assert any(line.endswith("…") for line in lines)


def test_a_reader_that_has_seen_enough_ends_it_quietly(cli, fill):
    topic = fill(map(letter, range(3000))).topic.name
    for command in (("list",), ("list", "-o", "json"), ("export", "--out", "-")):
        process = cli.start("dlq", *command, topic, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        process.stdout.readline()
        process.stdout.close()
        assert (process.wait(), process.stderr.read().count(b"\n")) == (0, 1)


def test_follow_prints_arrivals_until_interrupted(cli, kafka, fill):
    topic = fill([letter(0)]).topic.name
    process = cli.start("dlq", "list", topic, "--follow", "-o", "jsonl", stdout=subprocess.PIPE)
    assert json.loads(process.stdout.readline())["key"] == "o-0"
    kafka.send(topic, [letter(1)])
    assert json.loads(process.stdout.readline())["key"] == "o-1"
    process.send_signal(signal.SIGINT)
    assert process.wait() == 130


@pytest.mark.parametrize("command", [("stats",), ("list",), ("export", "--out", "a"), ("check",)])
def test_a_dead_broker_or_misspelt_topic_never_looks_empty(cli, kafka, command):
    missing = unique("misspelt")
    for trouble in ((), ("-b", f"127.0.0.1:{free_port()}", "--timeout", "300ms")):
        result = cli("dlq", *command, missing, *trouble, "-o", "json", expect=4)
        if command == ("check",):
            assert result.json().items() >= {"passed": False, "open": None}.items()
        else:
            assert result.out == ""
    assert not kafka.partitions(missing)
    assert not (cli.folder / "a").exists()


def test_with_an_unreadable_ledger_the_state_is_unknown(cli, kafka, fill):
    topic = fill([letter()]).topic.name
    kafka.send(kafka.create(name=f"{topic}-ledger", partitions=1), [b"not an entry"])
    listed = cli("dlq", "list", topic, "-o", "json")
    assert [row["state"] for row in listed.json()] == [None]
    assert "unknown" in listed.err
    stats = cli("dlq", "stats", topic, "-o", "json").json()
    assert (stats["open"], stats["causes"][0]["open"], stats["matched"]) == (None, None, 1)
    assert cli("dlq", "check", topic, "--max-open", 9, expect=4).json()["complete"] is False
    cli("dlq", "list", topic, "--state", "replayed", expect=4)


def test_stats_of_an_incomplete_scan_says_so(cli, kafka, fill):
    topic = fill([letter()]).topic.name
    producer = kafka.producer({"transactional.id": unique("writer")})
    producer.init_transactions(30)
    producer.begin_transaction()
    producer.produce(topic, **letter())
    producer.flush()
    stats = cli("dlq", "stats", topic, "--timeout", "2s", "-o", "json", expect=4).json()
    producer.abort_transaction()
    assert (stats["complete"], stats["open"]) == (False, 1)


def look_in_every_way(cli, topic, *options):
    def run(*command, **expected):
        return cli("dlq", *command, *options, "-o", "json", **expected).json()

    assert len(run("list", topic, "--since", "1h")) == 3
    assert run("stats", topic)["open"] == 3
    assert run("show", topic, "0:1")["key"] == "o-1"
    assert run("check", topic, expect=3)["open"] == 3
    assert run("export", topic, "--out", "a.jsonl")["exported"] == 3


def test_looking_joins_no_group_and_creates_nothing(cli, kafka, fill):
    topic = fill(map(letter, range(3))).topic.name
    look_in_every_way(cli, topic)
    assert [name for name in kafka.admin.list_topics().topics if topic in name] == [topic]
    groups = kafka.admin.list_consumer_groups().result().valid
    assert "kpctl-reader" not in [group.group_id for group in groups]
    assert kafka.committed("kpctl-reader", topic) == {}


def test_everything_works_on_the_built_in_cluster(offline_cli):
    host = Producer({"test.mock.num.brokers": 1, "log_level": 0})
    [broker] = host.list_topics(timeout=10).brokers.values()
    address, topic = f"{broker.host}:{broker.port}", "billing-orders-deadletter"
    host.list_topics(topic, timeout=10)
    PlainKafka(address).send(topic, [letter(number, partition=0) for number in range(3)])
    look_in_every_way(offline_cli, topic, "-b", address)
    [found] = offline_cli("dlq", "topics", "-b", address, "-o", "json").json()
    assert (found["topic"], found["open"]) == (topic, 3)
