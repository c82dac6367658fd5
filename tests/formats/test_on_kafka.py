"""Other frameworks' dead letters and registry formats, through the real commands."""

import pytest

from tests.formats.samples import CASES, avro_record
from tests.support.plain import not_utf8, unique


@pytest.fixture
def origin(kafka):
    return kafka.create(partitions=1)


@pytest.fixture
def dead(kafka):
    return kafka.create("dead", partitions=1)


def contents(messages):
    return [(m.key(), m.value(), [h for h in m.headers() if h[0][:3] != "kp-"]) for m in messages]


def test_one_topic_of_every_dialect_is_listed_as_labelled(cli, kafka, dead):
    kafka.send(dead, [case["record"] for case in CASES.values()])
    rows = cli("dlq", "list", dead, "-o", "jsonl").jsonl()
    for row, case in zip(rows, CASES.values(), strict=True):
        origin, error = row["origin"], row["error"]
        assert row["dialect"] == case["dialect"]
        assert case["expect"] == {
            **{f"origin_{name}": origin[name] for name in ("topic", "partition", "offset")},
            **{f"error_{name}": error[name] for name in ("type", "message")},
            **{name: row[name] for name in ("group", "attempts")},
        }
    assert cli("dlq", "stats", dead, "-o", "json").json()["open"] == len(CASES)


def test_a_replay_undoes_each_dialect_and_never_sends_a_stand_in(cli, kafka, origin, dead):
    own = [("tenant", b"acme")]
    kafka.send(origin, [{"key": b"pointed", "value": b"at", "headers": own}])

    def pointer(offset):
        where = {"topic": origin, "partition": "0", "offset": offset}
        return {"headers": [(f"__dlq.errors.{name}", value) for name, value in where.items()]}

    spring = [("kafka_original-topic", origin), ("retry_topic-attempts", b"\0\0\0\4")]
    karafka = [("original_topic", origin), ("original_key", "real")]
    kafka.send(
        dead,
        [
            {"key": b"k", "value": b"spring", "headers": own + spring},
            {"key": b"0", "value": b"karafka", "headers": karafka},
            pointer("0"),
            pointer("999"),
        ],
    )
    result = cli("dlq", "replay", dead, "--all", "--yes", "-o", "json", expect=5).json()
    assert (result["sent"], result["failed"]) == (3, 1)
    assert contents(kafka.read(origin)[1:]) == [
        (b"k", b"spring", own),
        (b"real", b"karafka", []),
        (b"pointed", b"at", own),
    ]
    assert [row["id"] for row in cli("dlq", "list", dead, "-o", "jsonl").jsonl()] == ["0:3"]


def test_go_kafkas_topic_name_gives_the_destination(cli, kafka):
    origin = kafka.create(name=unique("orders").replace("-", ""), partitions=1)
    dead = kafka.create(name=f"billing-{origin}-deadletter", partitions=1)
    kafka.send(dead, [{"key": b"k", "value": b"v"}])
    cli("dlq", "replay", dead, "--all", "--yes")
    assert contents(kafka.read(origin)) == [(b"k", b"v", [])]


def test_a_dialect_in_the_config_file_is_detected(cli, kafka, dead):
    cli.write("kpctl.toml", '[dialects.acme]\norigin_topic = "src"\nerror_type = "kind"\n')
    kafka.send(dead, [{"value": b"v", "headers": {"src": "orders", "kind": "Boom"}}])
    (row,) = cli("dlq", "list", dead, "--error", "Boom", "-o", "jsonl").jsonl()
    assert (row["dialect"], row["origin"]["topic"]) == ("acme", "orders")


def test_avro_is_selected_edited_and_replayed_without_its_registry(
    cli, kafka, origin, dead, registry
):
    reference = registry.add("orders-value", avro_record(currency="string"))
    values = [reference + b"\x08EURO", reference + b"\x06USD"]
    kafka.send(dead, [{"value": v, "headers": {"kp-origin-topic": origin}} for v in values])
    cli.env |= {"KPCTL_REGISTRY_URL": registry.url, "VISUAL": "sed -i s/EURO/EUR/"}
    where = ["dlq", "list", dead, "--where", '.value.currency == "EURO"', "-o", "jsonl"]
    assert [row["value"] for row in cli(*where).jsonl()] == [{"currency": "EURO"}]
    cli("dlq", "edit", dead, "0:0", "--yes")
    registry.status = 503
    assert "registry" in cli(*where, expect=4).err
    assert "undecoded" in cli("dlq", "list", dead).err
    cli("dlq", "replay", dead, "--all", "--yes")
    assert [m.value() for m in kafka.read(origin)] == [reference + b"\x06EUR", values[1]]


def test_a_header_name_that_is_not_utf8_is_reported_and_not_replayed(cli, kafka, origin, dead):
    kafka.send(dead, [{"value": b"odd", "headers": [("a", b"1"), (not_utf8(), b"2")]}])
    kafka.send(dead, [{"value": b"fine", "headers": {"a": "b"}}])
    rows = cli("dlq", "list", dead, "-o", "jsonl").jsonl()
    assert [row["headers"] for row in rows] == [None, [["a", "b"]]]
    result = cli("dlq", "replay", dead, "--all", "--to", origin, "--yes", expect=5)
    assert "not UTF-8" in result.out + result.err
    assert [m.value() for m in kafka.read(origin)] == [b"fine"]


def test_a_handler_decodes_and_what_it_sends_is_acknowledged(cli, kafka, origin, registry):
    out, group = kafka.create("out", partitions=1), unique("billing")
    reference = registry.add("orders-value", avro_record(currency="string"))
    kafka.send(origin, [reference + b"\x06USD", reference + b"\x7f"])
    cli.write(
        "billing.py",
        f"import kpctl\nproducer = kpctl.Producer({kafka.bootstrap!r})\n"
        f"def handle(record):\n    producer.send({out!r}, record.decode()['currency'])\n",
    )
    command = ["consume", "-t", origin, "-g", group, "--handler", "billing:handle"]
    result = cli(
        *command, "--until-drained", "-o", "json", env={"KPCTL_REGISTRY_URL": registry.url}
    )
    assert result.json() == {"handled": 1, "omitted": 0, "retried": 0, "deadlettered": 1}
    assert [m.value() for m in kafka.read(out)] == [b"USD"]
