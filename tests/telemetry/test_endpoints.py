import asyncio
import base64
import pickle
import socket
import time
from dataclasses import replace

import pytest

from kpctl import Record, Telemetry
from kpctl.cli.status import StatusText
from kpctl.errors import UsageError
from kpctl.sends import send_observers
from kpctl.telemetry.health import why_not_ready, why_unhealthy
from kpctl.telemetry.snapshot import Counts, Snapshot, TopicSnapshot
from tests.support.broker import free_port
from tests.support.plain import wait_until
from tests.support.watching import get, receiver, samples, scrape

ORDERS = TopicSnapshot(Counts(700, 500, 100, 300, 200), 42, 7, 5, 1_700_000_000_500)
AT_ZERO = Snapshot("billing", {"orders": ORDERS}, True, None, last_tick=0, last_record=0)


def snapshot():
    return replace(AT_ZERO, last_tick=time.monotonic(), last_record=time.monotonic())


def test_a_scrape_shows_the_snapshot_by_group_and_topic():
    port = free_port()
    with Telemetry(metrics=port).running(snapshot):
        text = get(port, "/metrics")[1]
    expected = {
        "records_handled_total": 700,
        "records_failed_total": 500,
        "records_omitted_total": 100,
        "records_retried_total": 300,
        "records_deadlettered_total": 200,
        "lag_records": 42,
        "records_in_flight": 7,
        "retries_waiting": 5,
        "record_timestamp_seconds": 1_700_000_000.5,
    }
    for name, value in expected.items():
        assert samples(text, f"kpctl_{name}", group="billing", topic="orders") == [value]
    assert get(port, "/metrics")[0] is None


def test_plain_async_batch_and_failing_calls_and_sends_are_timed():
    async def slow(records):
        await asyncio.sleep(0.03)

    port, record = free_port(), Record(topic="orders")
    with Telemetry(metrics=port).running(snapshot) as instruments:
        [timed] = instruments.middleware
        assert timed(lambda record: 5)(record) == 5
        with pytest.raises(ZeroDivisionError):
            timed(lambda record: 1 / 0)(record)
        asyncio.run(timed(slow)([record, record]))
        instruments.on_send("invoices", 0.2, True)
        send_observers[-1]("invoices", 400, False)
        assert scrape(port, "kpctl_handler_duration_seconds_count", topic="orders") == [3]
        assert scrape(port, "kpctl_handler_duration_seconds_sum")[0] >= 0.03
        assert scrape(port, "kpctl_sends_total", topic="invoices") == [2]
        assert scrape(port, "kpctl_send_errors_total", topic="invoices") == [1]
        assert scrape(port, "kpctl_send_duration_seconds_bucket")[6:] == [0] + [1] * 9 + [2]
    assert instruments.on_send not in send_observers


def test_the_health_address_serves_probes_and_no_metrics():
    port = free_port()
    with Telemetry(health=f":{port}").running(snapshot) as instruments:
        assert get(port, "/healthz") == get(port, "/readyz") == (200, "ok\n")
        assert get(port, "/metrics")[0] == 404
        assert instruments.middleware == []


def test_a_bare_port_listens_on_loopback(caplog):
    with caplog.at_level("INFO", "kpctl"), Telemetry(metrics=0).running(snapshot):
        assert caplog.records[0].msg["host"] == "127.0.0.1"


def test_a_port_in_use_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with (
            pytest.raises(UsageError, match=f"cannot listen on 127.0.0.1:{port}"),
            Telemetry(metrics=port).running(snapshot),
        ):
            pass


@pytest.mark.parametrize(
    ("changes", "now", "unhealthy", "not_ready"),
    [
        ({}, 5, None, None),
        ({}, 11, "no record for 11s", None),
        ({"paused": "signal"}, 11, None, None),
        ({"paused": "breaker"}, 11, "no record for 11s", None),
        ({"ready": False}, 5, None, "not consuming"),
        ({"problem": "brokers down"}, 5, "brokers down", "brokers down"),
        ({"last_record": 120}, 120, *["the consumer's loop has not turned for 2m"] * 2),
    ],
)
def test_probes_say_why_they_fail(changes, now, unhealthy, not_ready):
    state = replace(AT_ZERO, **changes)
    assert why_unhealthy(state, now, stale_after=10) == unhealthy
    assert why_not_ready(state, now) == not_ready


def test_metrics_are_pushed_at_intervals_and_once_more_at_exit():
    state = [snapshot()]
    with receiver() as gateway:
        url = gateway.url.replace("//", "//ops:p%40ss@")
        with Telemetry(push_gateway=url, push_interval="20ms").running(lambda: state[0]):
            wait_until(lambda: len(gateway.requests) >= 2)
            state[0] = replace(state[0], topics={"orders": TopicSnapshot(Counts(handled=701))})
    last = gateway.requests[-1]
    assert last.path.startswith("/metrics/job/kpctl/group/billing/instance/")
    assert last.headers["Authorization"] == "Basic " + base64.b64encode(b"ops:p@ss").decode()
    assert samples(last.body.decode(), "kpctl_records_handled_total") == [701]


def test_a_gateway_that_is_away_is_a_warning_without_its_password(caplog):
    with receiver() as gateway:
        telemetry = Telemetry(push_gateway=gateway.url.replace("//", "//ops:hunter2@"))
    with telemetry.running(snapshot):
        pass
    assert "cannot push metrics" in caplog.text
    assert "hunter2" not in caplog.text + repr(telemetry)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"metrics": "nine"}, "PORT or HOST:PORT"),
        ({"metrics": 70_000}, "PORT or HOST:PORT"),
        ({"metrics": True}, "PORT or HOST:PORT"),
        ({"health": "http://localhost:80"}, "PORT or HOST:PORT"),
        ({"stale_after": "5m"}, "add --health"),
        ({"health": 0, "stale_after": "soon"}, "not a duration"),
        ({"push_interval": 0}, "longer than 0"),
        ({"push_gateway": "ftp://localhost"}, "takes a URL"),
        ({"push_gateway": "localhost:port"}, "takes a URL"),
        ({"tracing": "no"}, "true or false"),
    ],
)
def test_bad_settings_are_refused_when_they_are_made(settings, message):
    with pytest.raises(UsageError, match=message):
        Telemetry(**settings)


def test_settings_can_be_sent_to_another_process():
    telemetry = Telemetry(metrics=9090, stale_after="5m", tracing=True)
    assert pickle.loads(pickle.dumps(telemetry)) == telemetry


def test_the_status_line_shows_the_recent_rate():
    status = StatusText()
    status.describe(replace(AT_ZERO, topics={}), now=0)
    line = "500/s | handled 700 | lag 42 | retries waiting 5 | dead letters 200"
    assert status.describe(AT_ZERO, now=2) == line
    paused = status.describe(replace(AT_ZERO, paused="breaker"), now=6)
    assert paused.startswith("paused by breaker | 0/s")
