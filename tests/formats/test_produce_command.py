import json
import os
import resource

import pytest

from tests.formats.samples import avro_record
from tests.support.plain import unique


@pytest.fixture
def topic(kafka):
    return kafka.create(partitions=1, config={"max.message.bytes": "2000"})


def records(kafka, topic):
    return [(message.key(), message.value()) for message in kafka.read(topic)]


def test_a_file_saved_on_windows_reads_like_a_clean_one(cli, kafka, topic):
    lines = b'\xef\xbb\xbf{"a":{"id":9007199254740993}}\r\n\r\n  \r\n{"a":{"id":"x"}}'
    (cli.folder / "in.jsonl").write_bytes(lines)
    options = ["--key-field", "a.id", "-H", "a=1", "-H", "a=", "-o", "json"]
    result = cli("produce", "-t", topic, "in.jsonl", *options)
    assert result.json() == {"topic": topic, "complete": True, "sent": 2, "failed": 0}
    assert records(kafka, topic) == [
        (b"9007199254740993", b'{"a":{"id":9007199254740993}}'),
        (b"x", b'{"a":{"id":"x"}}'),
    ]
    assert kafka.read(topic)[0].headers() == [("a", b"1"), ("a", b"")]


def test_stdin_is_split_at_the_first_separator(cli, kafka, topic):
    cli("produce", "-t", topic, "-K", r"\t", "--empty-as-null", stdin=b"k\ta\t\xff\n\tv\ngone\t\n")
    assert records(kafka, topic) == [(b"k", b"a\t\xff"), (None, b"v"), (b"gone", None)]


def test_a_bad_line_in_a_file_sends_nothing_and_in_a_pipe_says_what_went(cli, kafka, topic):
    lines = '{"id":1}\n{oops\n{"id":3}\n'
    command = ["produce", "-t", topic, "--key-field", "id"]
    assert "line 2" in cli(*command, cli.write("in.jsonl", lines), expect=2).err
    assert not records(kafka, topic)
    assert "nothing after line 1" in cli(*command, stdin=lines.encode(), expect=5).err
    assert len(records(kafka, topic)) == 1


def test_a_refused_record_is_named(cli, topic):
    lines = b"fits\n" + os.urandom(3000).hex().encode()
    result = cli("produce", "-t", topic, "-o", "json", stdin=lines, expect=5)
    assert "line 2" in result.err
    assert result.json() == {"topic": topic, "complete": False, "sent": 1, "failed": 1}


def test_a_missing_topic_is_not_created(cli, kafka):
    missing = unique("missing")
    assert "does not exist" in cli("produce", "-t", missing, stdin=b"x\n", expect=4).err
    assert not kafka.partitions(missing)


def test_utf16_is_refused(cli, topic):
    assert "UTF-16" in cli("produce", "-t", topic, stdin="a\nb".encode("utf-16"), expect=2).err


def test_lines_are_encoded_with_a_schema_file_or_the_latest(cli, kafka, topic, registry):
    cli.env["KPCTL_REGISTRY_URL"] = registry.url
    cli.write("order.avsc", json.dumps(avro_record(id="int")))
    cli("produce", "-t", topic, "--schema", "order.avsc", stdin=b'{"id":1}\n')
    cli("produce", "-t", topic, "--schema", "latest", stdin=b'{"id":2}\n')
    assert records(kafka, topic) == [(None, b"\0\0\0\0\1\2"), (None, b"\0\0\0\0\1\4")]


@pytest.mark.parametrize("room", [1000, 10**9], ids=["full disk", "room"])
def test_a_file_with_a_schema_is_sent_whole_or_not_at_all(cli, kafka, topic, registry, room):
    def produce(lines):
        return cli.start(
            *("produce", "-t", topic, "--schema", "order.avsc", "--key-field", "id"),
            cli.write("in.jsonl", lines),
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
        ).wait()

    cli.env["KPCTL_REGISTRY_URL"] = registry.url
    cli.env["PYTHONDONTWRITEBYTECODE"] = "1"  # the limit would cut a cached module short
    cli.write("order.avsc", json.dumps(avro_record(id="int")))
    lines = "".join(f'{{"id":{number}}}\n' for number in range(4500))
    assert produce(lines + '{"id":1.5}') == 2
    assert produce(lines) == 0
    assert [int(key) for key, _ in records(kafka, topic)] == list(range(4500))
