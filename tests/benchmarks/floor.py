"""The least that any scheduler on SQLite must do for a herd."""

import contextlib
import sqlite3
import statistics
import time
from pathlib import Path

from workloads import Figures


def floor(folder: Path, count: int) -> Figures:
    """Moves each schedule on and inserts a row for its run, all in one durable transaction."""
    with contextlib.closing(sqlite3.connect(folder / "floor.db", isolation_level=None)) as db:
        db.executescript("""
            PRAGMA journal_mode = WAL;
            PRAGMA synchronous = FULL;
            CREATE TABLE schedule (id INTEGER PRIMARY KEY, due INTEGER);
            CREATE INDEX by_due ON schedule (due);
            CREATE TABLE run (schedule INTEGER, slot INTEGER, state TEXT, UNIQUE (schedule, slot));
            BEGIN;
        """)
        db.executemany("INSERT INTO schedule VALUES (?, 0)", ((number,) for number in range(count)))
        db.execute("COMMIT")
        took = []
        for slot in range(7):
            began = time.perf_counter()
            db.execute("BEGIN IMMEDIATE")
            for number in range(count):
                db.execute("UPDATE schedule SET due = ? WHERE id = ?", (slot + 1, number))
                db.execute("INSERT INTO run VALUES (?, ?, 'due')", (number, slot))
            db.execute("COMMIT")
            took.append(time.perf_counter() - began)
    return {"per_second": count / statistics.median(took)}
