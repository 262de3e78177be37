"""SQLite files that many threads write, and that lose nothing to a kill."""

import sqlite3
import threading
from collections.abc import Iterable
from pathlib import Path
from typing import Any


class Database:
    def __init__(self, path: Path | str, table: str) -> None:
        self._lock = threading.Lock()
        self._link = sqlite3.connect(
            path, timeout=60, isolation_level=None, check_same_thread=False
        )
        self._link.executescript(
            "PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL; CREATE TABLE IF NOT EXISTS "
            f"{table}"
        )

    def run(self, statement: str, *values: object) -> list[Any]:
        with self._lock:
            return self._link.execute(statement, values).fetchall()

    def close(self) -> None:
        with self._lock:
            self._link.close()


class ReplyCache(Database):
    """Validated replies by key. `GAVE_UP` marks a question with no valid reply, so that runs replay."""

    GAVE_UP = ""

    def __init__(self, path: Path) -> None:
        super().__init__(path, "replies (key TEXT PRIMARY KEY, reply TEXT NOT NULL)")

    def get(self, key: str) -> str | None:
        rows = self.run("SELECT reply FROM replies WHERE key = ?", key)
        return rows[0][0] if rows else None

    def put(self, key: str, reply: str) -> None:
        self.run("INSERT OR REPLACE INTO replies VALUES (?, ?)", key, reply)

    def drop(self, keys: Iterable[str]) -> None:
        for key in keys:
            self.run("DELETE FROM replies WHERE key = ?", key)
