"""Telemetry as a consumer on real Kafka shows it."""

import json
import os
import pty
import signal

from kpctl import Consumer, Options, Route, Telemetry
from tests.support.broker import free_port
from tests.support.plain import unique, wait_until
from tests.support.watching import get, receiver, samples, scrape

HANDLER = """
from kpctl import Omit, Unretriable

def handle(record):
    if record.value == b"log":
        record.log.info("charged", cents=250)
        print("printed [/x]", flush=True)
    errors = {b"slow": TimeoutError("slow"), b"bad": Unretriable("bad"), b"test": Omit()}
    if record.value in errors:
        raise errors[record.value]
"""


def consume(cli, topic, *flags):
    cli.write("billing.py", HANDLER)
    policy = ["--retries", 1, "--backoff", 0]
    return ["consume", "-t", topic, "-g", topic, "--handler", "billing:handle", *policy, *flags]


def test_logs_name_the_policy_and_each_record_and_a_flood_is_counted(cli, kafka):
    topic = kafka.create(partitions=1)
    kafka.send(topic, [{"key": b"o-1", "value": b"log"}, b"slow", *[b"bad"] * 2000])
    result = cli(*consume(cli, topic, "--until-drained"))
    lines = [json.loads(line) for line in result.err.splitlines()]
    assert len(lines) < 30

    def find(**fields):
        return [line for line in lines if fields.items() <= line.items()]

    assert find(event="consuming", retries=1, deadletter_topic=f"{topic}-{topic}-deadletter")
    group = {"topic": topic, "partition": 0, "offset": 0, "key": "o-1", "consumer_group": topic}
    assert find(event="charged", cents=250, kafka=group)
    slow, bad = find(error_type="TimeoutError"), find(error_type="Unretriable")
    assert slow[0]["kafka"]["offset"] == 1 and "billing.py" in slow[0]["exception"]
    assert "exception" not in bad[0]
    assert sum(line.get("count", 1) for line in bad) == 2000


def test_the_last_push_holds_the_whole_run(cli, kafka):
    topic = kafka.create()
    kafka.send(topic, [b"good"] * 7 + [b"slow", b"bad", b"bad", b"test"])
    with receiver() as gateway:
        cli.write("kpctl.toml", f'[telemetry]\npush_gateway = "{gateway.url}"\nlog_level = "debug"')
        result = cli(*consume(cli, topic, "--until-drained", "--log-level", "error"))
    assert result.err == ""
    text = gateway.requests[-1].body.decode()
    for name, count in {"handled": 7, "failed": 4, "omitted": 1, "deadlettered": 3}.items():
        assert samples(text, f"kpctl_records_{name}_total", group=topic, topic=topic) == [count]
    assert samples(text, "kpctl_handler_duration_seconds_count") == [12]
    assert samples(text, "kpctl_sends_total", topic=f"{topic}-{topic}-retry") == [1]
    assert samples(text, "kpctl_sends_total", topic=f"{topic}-{topic}-deadletter") == [3]


def test_health_fails_while_no_record_comes_and_recovers_by_itself(cluster, kafka):
    topic, port = kafka.create(), free_port()
    options = Options(telemetry=Telemetry(metrics=port, stale_after="1s"))
    route = Route(topic, lambda record: None)
    with Consumer(cluster, unique("billing"), route, options=options).start() as consumer:
        wait_until(lambda: get(port, "/readyz")[0] == 200)
        wait_until(lambda: get(port, "/healthz")[1].startswith("no record for"))
        assert get(port, "/healthz")[0] == 503
        wait_until(lambda: kafka.send(topic, [b"x"]) or get(port, "/healthz")[0] == 200)

        wait_until(lambda: scrape(port, "kpctl_lag_records") == [0])
        consumer.pause()
        kafka.send(topic, [b"x"] * 25)
        wait_until(lambda: scrape(port, "kpctl_lag_records") >= [25])
        assert scrape(port, "kpctl_paused") == [1]


def test_a_terminal_shows_readable_logs_and_the_status_line(cli, kafka):
    topic = kafka.create(partitions=1)
    kafka.send(topic, [b"log", b"bad"])
    screen, terminal = pty.openpty()
    process = cli.start(
        *consume(cli, topic), stdout=terminal, stderr=terminal, env={"TERM": "xterm"}
    )
    os.close(terminal)
    shown = b""
    while b"handled 1 | lag 0 | retries waiting 0 | dead letters 1" not in shown:
        shown += os.read(screen, 65536)
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 0
    os.close(screen)
    assert b"charged" in shown and b'"event"' not in shown
    assert b"printed [/x]" in shown


def test_a_misspelt_telemetry_key_is_refused(cli):
    cli.write("kpctl.toml", "[telemetry]\nmetric = 9090\n")
    assert "did you mean metrics?" in cli(*consume(cli, "orders"), expect=2).err
