import gzip
import json
import random
import resource
import signal
import subprocess
from itertools import product
from threading import Event

import pytest

from kpctl import Selection
from kpctl.dlq.archive.exporting import export_letters
from kpctl.dlq.archive.importing import run_import
from kpctl.dlq.archive.lines import Archived
from kpctl.dlq.archive.planning import plan_import
from kpctl.dlq.archive.reading import read_export
from kpctl.dlq.ledger.entries import Action, Entry
from kpctl.dlq.ledger.offsets import OffsetSet
from kpctl.dlq.ledger.writer import LedgerWriter
from kpctl.dlq.purge import plan_purge, run_purge
from kpctl.errors import Refused, StoppedPartway, UsageError
from kpctl.units import now_ms
from tests.support.letters import letter
from tests.support.plain import wait_until

EVERYTHING = Selection(state="any")
LINE = (
    '{"partition":0,"offset":17,"timestamp":"2027-01-02T10:00:00.000Z","state":"open","format":1,'
    '"topic":"dlq","topic_id":"x","key_b64":"aw==","value_b64":null,'
    '"headers_b64":[["a","/w=="],["b",null],["a",""]]}'
)


def stored(kafka, queue):
    return [
        (m.partition(), m.timestamp()[1], m.key(), m.value(), m.headers())
        for m in kafka.read(queue.topic.name)
    ]


def import_file(queue, path):
    with plan_import(queue, path) as plan:
        return run_import(queue, plan)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "export.jsonl"


def test_every_byte_survives_export_and_import(cli, kafka, fill):
    rng = random.Random(10)
    headers = [("a", b"1"), ("b", None), ("a", b""), ("", b"\xc3\x28\x00\xff"), ("é\n", b"x")]
    awkward = ["null", "1e400", "[" * 1024 + "]" * 1024, "9" * 5000, '"\\ud800"', "a\u2028b\x85"]
    records = [
        *(
            {"key": k, "value": v, "headers": headers}
            for k, v in product([None, b"", b"x"], repeat=2)
        ),
        *({"key": text, "value": text} for text in awkward),
        *(letter(key=rng.randbytes(9), value=rng.randbytes(number)) for number in range(50)),
        *[{"value": b"the same", "partition": 0, "timestamp": now_ms()}] * 2,
    ]
    source, target = fill(records, partitions=3), fill(partitions=3)
    cli("dlq", "export", source.topic.name, "--out", "all.jsonl.gz")
    file = cli.folder / "all.jsonl.gz"
    assert file.stat().st_mode & 0o777 == 0o600
    assert gzip.decompress(file.read_bytes()).count(b"\n") == len(records)

    command = ("dlq", "import", target.topic.name, file)
    cli(*command, expect=6)
    assert f"Import {len(records)} dead letters" in cli(*command, "--dry-run").out
    assert not kafka.partitions(f"{target.topic.name}-ledger")
    assert cli(*command, "--yes", "-o", "json").json()["sent"] == len(records)
    again = cli(*command[:-1], "-", "-y", "-o", "json", stdin=gzip.decompress(file.read_bytes()))
    assert (again.json()["sent"], again.json()["skipped"]) == (0, len(records))
    assert stored(kafka, target) == stored(kafka, source)


def test_format_1_reads_and_is_recognised_for_ever(fill, path):
    path.write_text(LINE)
    [record] = read_export(path)
    headers = [("a", b"\xff"), ("b", None), ("a", b"")]
    assert record == Archived(b"k", None, headers, "dlq", "x", 0, 17, 1798884000000, "open")
    with plan_import(fill(), path) as plan:
        assert next(plan.additions.batches())[0].fingerprint.hex() == "5d058990a596641855b4"


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r", " \n\n\t\n"])
def test_a_file_as_people_save_it_reads_like_a_clean_one(path, ending):
    path.write_text(f"\ufeff{LINE}{ending}{LINE}{ending}", newline="")
    assert [record.key for record in read_export(path)] == [b"k", b"k"]


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        (LINE[:-9], "is not JSON"),
        (LINE.replace("dlq", "\udcff"), "is not JSON"),
        ('{"a":' + "[" * 100_000 + "]" * 100_000 + "}", "depth"),
        ("[", "not a JSON object"),
        ('{"key":"k","value":1}', "has no key_b64"),
        (LINE.replace("aw==", "a w=="), "key_b64 that is neither"),
        (LINE.replace('["b",null]', '"b"'), "header"),
        (LINE.replace('"format":1', '"format":2'), "later kpctl"),
        (LINE.replace('"partition":0', '"partition":true'), "partition"),
        (LINE.replace("2027-01-02T10:00:00.000Z", "01/02/2027"), "ambiguous"),
        (LINE.replace('"b"', '"\\u0000"'), "NUL"),
        (LINE.replace("/w==", "/w="), "headers_b64"),
        (LINE.replace('"offset":17', '"offset":-1'), "offset to be a whole number"),
        (LINE.replace('"x"', "7"), "topic_id to be text"),
        (LINE.replace('"open"', '"shut"'), "unknown state"),
    ],
    ids=range(15),
)
def test_a_malformed_line_is_named(path, line, complaint):
    path.write_text(f"{LINE}\n\n{line}\n", errors="surrogateescape")
    with pytest.raises(UsageError, match=f"line 3 .*{complaint}"):
        list(read_export(path))


def test_a_malformed_file_sends_nothing(cli, kafka, fill, path):
    target = fill()
    path.write_text("".join(LINE.replace(":17,", f":{n},") + "\n" for n in range(2500)) + "{")
    assert "line 2501" in cli("dlq", "import", target.topic.name, path, "--yes", expect=2).err
    assert stored(kafka, target) == []


@pytest.mark.parametrize(
    ("filler", "complaint"),
    [
        (b"x", "64 MB"),
        (b" " * 99 + b"\n", "blank"),
        (LINE.encode() + b" " * 99_999 + b"\n", "gunzip"),
    ],
    ids=["one line", "blank lines", "padded lines"],
)
def test_a_gzip_bomb_is_refused(tmp_path, filler, complaint):
    bomb = tmp_path / "bomb.gz"
    bomb.write_bytes(gzip.compress(filler * (10**7 // len(filler))) * 1000)
    with pytest.raises(UsageError, match=complaint):
        list(read_export(bomb))


def test_a_cut_off_gzip_file_is_refused(tmp_path):
    (cut := tmp_path / "cut.gz").write_bytes(gzip.compress(LINE.encode())[:-4])
    with pytest.raises(UsageError, match="cannot read"):
        list(read_export(cut))


def test_a_failed_export_leaves_the_old_file_and_nothing_else(cli, fill, path):
    queue = fill(map(letter, range(1000)))
    path.write_text("old")
    process = cli.start(
        *("dlq", "export", queue.topic.name, "--out", path),
        stderr=subprocess.PIPE,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000)),
    )
    assert b"cannot write" in process.communicate()[1]
    assert process.returncode == 5
    stop = Event()
    with pytest.raises(StoppedPartway):
        export_letters(queue, EVERYTHING, path, stop=stop, progress=lambda *_: stop.set())
    assert (list(path.parent.iterdir()), path.read_text()) == ([path], "old")


def test_purged_records_come_back_and_their_last_copy_is_not_overwritten(fill, path):
    queue = fill(map(letter, range(3)))
    export_letters(queue, EVERYTHING, path)
    export_letters(queue, EVERYTHING, path)
    run_purge(queue, plan_purge(queue, Selection(ids="0:0")))
    with pytest.raises(Refused, match="no longer in"):
        export_letters(queue, EVERYTHING, path)
    assert import_file(queue, path).sent == 1
    assert [found.key for found in queue.select()] == [b"o-1", b"o-2", b"o-0"]


def test_an_export_from_before_a_replay_does_not_open_its_records_again(fill, path):
    queue = fill(map(letter, range(2)))
    export_letters(queue, EVERYTHING, path)
    with LedgerWriter(queue.reader, queue.topic, "replay") as writer:
        writer.commit(Entry(Action.REPLAY, offsets=OffsetSet.of([(0, 0)])))
    run_purge(queue, plan_purge(queue, Selection()))
    import_file(queue, path)
    assert [found.state for found in queue.select(EVERYTHING)] == ["replayed", "open"]


def test_an_import_keeps_states_and_skips_what_an_overlapping_one_added(fill, discard, path):
    source, target = fill(map(letter, range(3))), fill()
    discard(source, "0:1")
    with LedgerWriter(source.reader, source.topic, "replay") as writer:
        writer.commit(Entry(Action.REPLAY, offsets=OffsetSet.of([(0, 2)])))
    for selection in (Selection(), EVERYTHING):
        export_letters(source, selection, path)
        import_file(target, path)
    assert [found.state for found in target.select(EVERYTHING)] == ["open", "discarded", "replayed"]


def test_two_plans_of_one_file_add_it_once(kafka, fill, path):
    target = fill()
    path.write_text(LINE)
    with plan_import(target, path) as mine, plan_import(target, path) as theirs:
        assert [run_import(target, plan).sent for plan in (theirs, mine)] == [1, 0]
    assert len(stored(kafka, target)) == 1


def test_an_import_does_not_hand_records_to_retention_or_compaction(kafka, fill, path):
    path.write_text(json.dumps({**json.loads(LINE), "timestamp": "2001-01-01", "partition": 5}))
    target, before = fill(), now_ms()
    import_file(target, path)
    assert stored(kafka, target)[0][1] >= before
    with pytest.raises(Refused, match="compacted"):
        import_file(fill(config={"cleanup.policy": "compact"}), path)


def test_a_record_that_is_too_large_names_the_setting(kafka, fill, path):
    export_letters(fill([random.Random(1).randbytes(50_000)]), EVERYTHING, path)
    target = fill(config={"max.message.bytes": "20000"})
    assert "max.message.bytes" in import_file(target, path).problem
    kafka.configure(target.topic.name, {"max.message.bytes": "90000"})
    assert import_file(target, path).sent == 1


def test_a_killed_import_finishes_on_a_rerun_with_nothing_twice(cli, kafka, fill, path):
    target, count = fill(), 40_000
    path.write_text(
        "".join(f'{{"key_b64":"{n:08}","value_b64":null,"headers_b64":[]}}\n' for n in range(count))
    )
    command = ("dlq", "import", target.topic.name, path, "--yes", "-o", "json")
    process = cli.start(*command)
    wait_until(lambda: target.admin.offsets(target.topic, "end")[0] > 4500)
    process.kill()
    assert process.wait() == -signal.SIGKILL
    assert 0 < cli(*command).json()["sent"] < count
    keys = [message.key() for message in kafka.read(target.topic.name)]
    assert len(keys) == len(set(keys)) == count
