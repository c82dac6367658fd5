import json
import logging
import subprocess
import sys

import pytest

from kpctl import Record
from kpctl.errors import UsageError
from kpctl.telemetry.logs import FailureLog, configure_logging, get_logger

RECORD = Record(b"{}", key=b"o-1", topic="orders", partition=3, offset=17, group="billing")
KAFKA = {"topic": "orders", "partition": 3, "offset": 17, "key": "o-1", "consumer_group": "billing"}


@pytest.fixture
def stderr(capsys, monkeypatch):
    """Configures logging as the command does, and returns a function that reads what it wrote."""
    root, levels = logging.getLogger(), {}
    monkeypatch.setattr(root, "handlers", [])
    for logger in (root, logging.getLogger("kpctl")):
        levels[logger] = logger.level

    def configure(level="info", format="auto"):
        configure_logging(level, format)
        return lambda: capsys.readouterr().err

    yield configure
    logging.captureWarnings(False)
    for logger, level in levels.items():
        logger.setLevel(level)


def parsed(text):
    return [json.loads(line) for line in text.splitlines()]


def test_a_handlers_line_is_json_with_the_kafka_group_when_stderr_is_not_a_terminal(stderr):
    read = stderr()
    RECORD.log.info("charged %d cents", 250, name="Ada", message="thanks")
    [line] = parsed(read())
    assert line.pop("timestamp").endswith("Z")
    assert line == {
        "event": "charged 250 cents",
        "level": "info",
        "kafka": KAFKA,
        "attempt": 1,
        "name": "Ada",
        "message": "thanks",
    }


@pytest.mark.parametrize("format", ["json", "text"])
def test_an_exception_is_logged_with_its_trace_and_without_its_variables(stderr, format):
    read = stderr(format=format)
    password = "hunter" + "2"
    try:
        raise KeyError(len(password))
    except KeyError:
        RECORD.log.exception("no customer")
    text = read()
    assert "Traceback" in text and "KeyError: 7" in text
    assert password not in text


@pytest.mark.parametrize("format", ["json", "text"])
def test_record_contents_never_reach_the_terminal_as_escapes(stderr, format):
    read = stderr(format=format)
    hostile = "\x1b[2J\x9b\u202e[/x]"
    record = Record(key=hostile.encode() + b"\xff")
    record.log.info(hostile, note=hostile, nested={"a": [hostile]}, **{hostile: 1})
    FailureLog().report(record, hostile, hostile, f"Traceback\n{hostile}", "retried")
    logging.getLogger("billing").info(hostile)
    text = read()
    assert text.count("[/x]") >= 9
    assert text.replace("\n", "").isprintable()


def test_debug_shows_kpctls_lines_and_not_other_libraries(stderr):
    read = stderr("debug")
    get_logger().debug("ours")
    logging.getLogger("botocore").debug("a signed request")
    logging.getLogger("billing").info("theirs")
    assert [line["event"] for line in parsed(read())] == ["ours", "theirs"]


def test_an_unknown_level_is_refused():
    with pytest.raises(UsageError, match="'loud' is not one of debug"):
        configure_logging("loud")


def test_an_application_with_plain_logging_gets_readable_lines(caplog):
    RECORD.log.warning("slow", seconds=3)
    [line] = caplog.records
    assert (line.name, line.levelname) == ("kpctl", "WARNING")
    assert line.getMessage() == f"slow kafka={KAFKA} attempt=1 seconds=3"


def test_a_flood_of_failures_is_a_few_lines_and_a_count(stderr):
    read, now = stderr(), [0.0]
    log = FailureLog(first=2, interval=10, clock=lambda: now[0])
    for _ in range(10_000):
        log.report(RECORD, "TimeoutError", "slow", "Traceback ...", "retried")
        log.tick()
    log.report(RECORD, "KeyError", "'id'", None, "deadlettered")
    first, _, rare = parsed(read())
    assert first["kafka"] == KAFKA
    assert (first["error_type"], first["exception"]) == ("TimeoutError", "Traceback ...")
    assert rare["error_type"] == "KeyError" and "exception" not in rare

    now[0] = 10
    log.tick()
    log.report(RECORD, "TimeoutError", "slow", None, "retried")
    log.flush()
    count, fresh = parsed(read())
    assert (count["error_type"], count["count"]) == ("TimeoutError", 9_998)
    assert fresh["event"] == "record failed"


def test_a_flood_of_distinct_error_types_is_bounded_and_fully_counted(stderr):
    read, log = stderr(), FailureLog(clock=lambda: 0)
    for number in range(5_000):
        log.report(RECORD, f"Error{number}", "", None, "retried")
    log.flush()
    lines = parsed(read())
    assert len(lines) < 30
    assert sum(line.get("count", 1) for line in lines) == 5_000


def test_telemetry_that_is_off_loads_no_library_and_configures_no_logging():
    script = """
import logging, sys, threading, kpctl, kpctl.telemetry.logs
with kpctl.Telemetry().running(None) as instruments:
    assert not any(vars(instruments).values())
    assert threading.active_count() == 1
assert not {"prometheus_client", "opentelemetry"} & set(sys.modules)
assert not logging.getLogger().handlers
"""
    subprocess.run([sys.executable, "-c", script], check=True)
