"""The lists of docs/security.md: each is enough, and every row of it is needed."""

import re
from types import SimpleNamespace

import pytest

from kpctl import Cluster
from kpctl.config.resolve import Config
from kpctl.dlq.ledger.topic import SETTINGS as LEDGER_SETTINGS
from kpctl.dlq.ledger.writer import LedgerWriter
from kpctl.dlq.queue import DeadLetterQueue
from kpctl.doctor.diagnosis import diagnose
from tests.support.broker import free_port
from tests.support.manual import PAGES
from tests.support.plain import unique
from tests.support.secure import PASSWORD

PAGE = PAGES["security.md"].read_text()


def documented(heading, names):
    section = PAGE.split(f"### {heading}\n")[1].split("\n#")[0]
    rows = re.findall(r"^\| (\w+) \| (\w+) \| `(.+)` \|$", section, re.MULTILINE)
    assert rows
    filled = (re.sub(r"<(\w+)>", lambda found: getattr(names, found[1]), row[2]) for row in rows)
    return [(*row[:2], name) for row, name in zip(rows, filled, strict=True)]


@pytest.fixture
def names(secure):
    """A main topic with one record, and its other topics as an administrator made them."""
    plain, group = secure.plain, unique("billing")
    topic = plain.create(partitions=1)
    retry = plain.create(name=f"{group}-{topic}-retry", partitions=1)
    deadletter = plain.create(name=f"{group}-{topic}-deadletter", partitions=1)
    plain.create(name=f"{deadletter}-ledger", partitions=1, config=LEDGER_SETTINGS)
    plain.send(topic, [b"order"])
    return SimpleNamespace(group=group, topic=topic, retry=retry, deadletter=deadletter)


@pytest.fixture
def letters(secure, names):
    origin = {"kp-origin-topic": names.topic, "kp-origin-partition": "0", "kp-error-type": "Oops"}
    secure.plain.send(names.deadletter, [{"value": b"%d" % n, "headers": origin} for n in range(3)])
    # An empty ledger takes no reading, so a run that changes nothing gives it some entries.
    queue = DeadLetterQueue(Cluster(secure.address(), timeout=30), names.deadletter)
    with queue, LedgerWriter(queue.reader, queue.topic, "discard"):
        return names.deadletter


def prove(secure, cli, permissions, *command, feeding=None):
    """Fails cleanly without any one permission. Returns the result of having them all.

    The topic `feeding` gets a record after each try, so that the next has all its work to do.
    """
    for missing in permissions:
        user = secure.user(*(other for other in permissions if other != missing))
        refused = cli(*command, *user.flags, expect=None)
        assert refused.code in (4, 5, 6), f"without {missing}: exit {refused.code}: {refused.err}"
        assert re.search("authoriz|denied|permi", refused.out + refused.err, re.IGNORECASE)
        if feeding:
            secure.plain.send(feeding, [b"order"])
    return cli(*command, *secure.user(*permissions).flags)


def test_the_list_for_browsing(secure, offline_cli, names, letters):
    permissions = documented("Browsing", names)
    prove(secure, offline_cli, permissions, "dlq", "check", letters, "--key", "none")
    flags = secure.user(*permissions).flags
    listed = offline_cli("dlq", "list", letters, "-o", "jsonl", *flags).jsonl()
    assert [letter["state"] for letter in listed] == ["open"] * 3
    [found] = offline_cli("dlq", "topics", "-o", "json", *flags).json()
    assert (found["topic"], found["open"]) == (letters, 3)
    offline_cli("dlq", "show", letters, "0:1", *flags)
    offline_cli("dlq", "history", letters, *flags)
    offline_cli("dlq", "export", letters, "--out", "letters.jsonl", *flags)


def test_browsing_leaves_no_group_even_where_it_could(secure, offline_cli, names, letters):
    user = secure.user(*documented("Browsing", names), ("All", "Group", "*"))
    offline_cli.write("app.properties", f"group.id={names.group}\nenable.auto.commit=true")
    result = offline_cli("dlq", "stats", letters, "-o", "json", "-F", "app.properties", *user.flags)
    assert result.json()["open"] == 3
    assert "ignoring enable.auto.commit=true" in result.err
    groups = {group.group_id for group in secure.plain.admin.list_consumer_groups().result().valid}
    assert not groups & {names.group, "kpctl-reader"}


def test_without_the_ledger_states_are_unknown_and_nothing_changes(
    secure, offline_cli, names, letters
):
    rest = [row for row in documented("Replaying", names) if not row[2].endswith("-ledger")]
    flags = secure.user(*rest).flags
    listed = offline_cli("dlq", "list", letters, "-o", "jsonl", *flags)
    assert [letter["state"] for letter in listed.jsonl()] == [None] * 3
    assert "unknown" in listed.err
    offline_cli("dlq", "check", letters, *flags, expect=4)
    for change in ("replay", "discard", "purge"):
        offline_cli("dlq", change, letters, "--all", "--yes", *flags, expect=4)
    assert len(secure.plain.read(names.topic)) == 1


def test_the_list_for_consuming(secure, offline_cli, names):
    offline_cli.write("billing.py", "def handle(record):\n    raise ValueError('no')\n")
    command = ["consume", "-t", names.topic, "-g", names.group, "--handler", "billing:handle"]
    command += ["--retries", "1", "--backoff", "0", "--until-drained"]
    prove(secure, offline_cli, documented("Consuming", names), *command, feeding=names.topic)
    assert {message.value() for message in secure.plain.read(names.deadletter)} == {b"order"}
    assert secure.plain.committed(names.group, names.topic) == {0: 6}


def test_the_list_for_replaying(secure, offline_cli, names, letters):
    command = ("dlq", "replay", letters, "--all", "--yes", "-o", "json")
    assert prove(secure, offline_cli, documented("Replaying", names), *command).json()["sent"] == 3
    assert [m.value() for m in secure.plain.read(names.topic)] == [b"order", b"0", b"1", b"2"]


def test_the_list_for_purging(secure, offline_cli, names, letters):
    command = ("dlq", "purge", letters, "--all", "--yes")
    prove(secure, offline_cli, documented("Purging", names), *command, feeding=letters)
    assert secure.plain.read(letters) == []


def test_where_deleting_is_denied_purge_explains_and_discard_works(
    secure, offline_cli, names, letters
):
    flags = secure.user(*(row for row in documented("Purging", names) if row[0] != "Delete")).flags
    offline_cli("dlq", "discard", letters, "0:0", "--yes", *flags)
    refused = offline_cli("dlq", "purge", letters, "--settled", "--yes", *flags, expect=None)
    assert refused.code in (4, 5, 6)
    assert "Delete" in refused.out + refused.err
    assert len(secure.plain.read(letters)) == 3
    stats = offline_cli("dlq", "stats", letters, "-o", "json", *flags).json()
    assert (stats["open"], stats["discarded"]) == (2, 1)


@pytest.mark.parametrize("command", ["stats", "check"])
def test_a_failure_to_look_is_never_a_count_of_zero(secure, offline_cli, names, letters, command):
    flags = secure.user(("Read", "Topic", "*")).flags
    dead = ["-b", f"127.0.0.1:{free_port()}", "--timeout", "1s"]
    for cause, arguments in {
        "no broker is listening": [letters, *dead],
        "user name and password": [letters, *flags, f"-Xsasl.password={PASSWORD}!"],
        f"did you mean {letters}": [letters[:-1], *flags],
        "authorization": [letters, *secure.user(("Describe", "Topic", "*")).flags],
    }.items():
        result = offline_cli("dlq", command, *arguments, expect=4)
        assert cause in result.err
        assert not re.search(r"(?<![\w.])0(?![\w.])", result.out)
    assert secure.plain.partitions(letters[:-1]) == 0


def test_the_clients_debug_log_holds_no_password(secure, offline_cli, names, letters):
    flags = secure.user(*documented("Browsing", names)).flags
    log = offline_cli("dlq", "stats", letters, "-Xdebug=all", *flags).err
    assert "SCRAM" in log
    assert PASSWORD not in log


@pytest.mark.parametrize("heading", ["Consuming", "Replaying", "Purging"])
def test_the_doctor_names_each_missing_permission(secure, names, letters, heading):
    permissions = documented(heading, names)
    consumer = {"topics": [names.topic], "group": names.group}
    question = ([], consumer) if heading == "Consuming" else ([letters], {})
    spelt = {"Topic": "topic", "Group": "group", "TransactionalId": "transactional id"}

    def widened(row):
        """The doctor cannot see a grant of the exact transactional id."""
        return (*row[:2], "*") if row[1] == "TransactionalId" else row

    for missing in [None, *permissions]:
        user = secure.user(*(widened(other) for other in permissions if other != missing))
        findings = diagnose(Config(user.bootstrap, user.settings, 30, {}), *question)
        fixes = " ".join(f"{finding.fix} " for finding in findings).replace(",", "")
        named = [
            row for row in permissions if f"grant {row[0]} on {spelt[row[1]]} {row[2]} " in fixes
        ]
        assert missing in named if missing else not named
