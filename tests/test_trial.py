from kpctl import Consumer, Policy, Route, Unretriable
from tests.support.plain import unique

FIXED = """
from kpctl import Fatal, Omit
def handle(record):
    print("noise")
    assert record.headers == [("user", b"7")] and record.attempt == 1
    if record.offset == 0:
        raise Omit
    if record.offset % 2:
        raise ValueError("still [b]bad")
def stop(record):
    raise Fatal("no licence")
"""


def test_try_reports_by_cause_and_writes_nothing(kafka, cluster, cli):
    def handle(record):
        raise Unretriable("bad currency") if record.offset % 2 else OSError("db down")

    topic, group = kafka.create(partitions=1), unique("g")
    dead = f"{group}-{topic}-deadletter"
    kafka.send(topic, [{"value": b"{}", "headers": {"user": "7"}}] * 10)
    Consumer(cluster, group, Route(topic, handle, policy=Policy(retries=0))).run(until_drained=True)
    cli.write("app.py", FIXED)

    found = cli("dlq", "try", dead, "--handler", "app:handle", "-o", "json").json()
    assert {c["type"]: (c["passed"], c["omitted"], c["failed"]) for c in found["causes"]} == {
        "OSError": (4, 1, 0),
        "Unretriable": (0, 0, 5),
    }
    table = cli("dlq", "try", dead, "--handler", "app:handle", "--error", "currency").out
    assert "ValueError: still [b]bad" in table
    assert "0 would pass, 0 would be omitted, 5 would fail again." in table
    stopped = cli("dlq", "try", dead, "--handler", "app:stop", "-o", "json", expect=5)
    assert stopped.json()["complete"] is False
    assert (len(kafka.read(topic)), len(kafka.read(dead))) == (10, 10)
    assert not kafka.partitions(f"{dead}-ledger")
    assert "side effects are real" in cli("dlq", "try", "--help").out
