"""A batch handler that writes to SQLite, and names the records that it cannot store.

kpctl consume -t orders -g warehouse --handler warehouse:store --batch-size 500
"""

import sqlite3
from contextlib import closing

from kpctl import BatchFailure, Record, Unretriable


def store(records: list[Record]) -> None:
    rows, errors = [], {}
    for record in records:
        order = record.json()
        if order["total"] < 0:
            errors[record] = Unretriable("the total is negative")
        else:
            rows.append((order["id"], order["total"]))
    with closing(sqlite3.connect("warehouse.db")) as database, database:
        database.execute("CREATE TABLE IF NOT EXISTS orders (id TEXT PRIMARY KEY, total INTEGER)")
        database.executemany("INSERT OR REPLACE INTO orders VALUES (?, ?)", rows)
    if errors:
        raise BatchFailure(errors)
