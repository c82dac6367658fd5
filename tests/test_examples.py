"""Each example runs with the command written at its top."""

import re
import shlex
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.plain import unique

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.mark.parametrize(
    ("name", "handled", "omitted", "dead"),
    [
        ("billing.py", 4, 1, 1),
        ("notify.py", 6, 0, 0),
        ("warehouse.py", 5, 0, 1),
        ("archive.sh", 6, 0, 0),
    ],
)
def test_an_example_handles_the_example_orders(kafka, cli, name, handled, omitted, dead):
    topic = kafka.create()
    shutil.copy(EXAMPLES / name, cli.folder)
    cli("produce", "-t", topic, stdin=(EXAMPLES / "orders.jsonl").read_bytes())
    words = shlex.split(re.search(r"kpctl (consume .*)", (EXAMPLES / name).read_text())[1])
    words[words.index("-t") + 1], words[words.index("-g") + 1] = topic, unique("example")
    summary = cli(*words, "--until-drained", "-o", "json").json()
    assert summary == {"handled": handled, "omitted": omitted, "retried": 0, "deadlettered": dead}
    if name == "warehouse.py":
        with closing(sqlite3.connect(cli.folder / "warehouse.db")) as database:
            assert database.execute("SELECT count(*) FROM orders").fetchone() == (5,)
    if name == "archive.sh":
        assert len(list((cli.folder / "archive").iterdir())) == 6
