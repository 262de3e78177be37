"""SQLite files that many threads write, and that lose nothing to a kill."""

import sqlite3
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from recsandbox.support.errors import RecsandboxError


class Database:
    """A SQLite file at `path`, with one `table` given by its definition."""

    loss = "the caps then count from zero"
    """What deleting the file costs."""

    def __init__(self, path: Path | str, table: str) -> None:
        self.path, self._lock = path, threading.Lock()
        with self._in_use():
            self._link = sqlite3.connect(
                path, timeout=60, isolation_level=None, check_same_thread=False
            )
            self._link.executescript(
                f"PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL; CREATE TABLE IF NOT EXISTS {table}"
            )

    def run(self, statement: str, *values: object) -> list[Any]:
        """Run a statement, and return its rows."""
        with self._in_use():
            return self._link.execute(statement, values).fetchall()

    def insert(self, statement: str, *values: object) -> int:
        """Run an INSERT, and return the new row's id. `RETURNING` would need SQLite 3.35."""
        with self._in_use():
            return self._link.execute(statement, values).lastrowid or 0

    @contextmanager
    def _in_use(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except sqlite3.OperationalError as error:
            raise RecsandboxError(
                f"Cannot use {self.path} ({error}). Check its permissions and the free space."
            ) from None
        except sqlite3.DatabaseError as error:
            raise RecsandboxError(
                f"{self.path} is damaged ({error}). Restore it, or delete it: {self.loss}."
            ) from None

    def close(self) -> None:
        """Close the file."""
        with self._lock:
            self._link.close()


class ReplyCache(Database):
    """Validated replies by key. An empty one marks a question that got none, so that runs replay."""

    loss = "its replies are then paid for again"

    def __init__(self, path: Path) -> None:
        super().__init__(path, "replies (key TEXT PRIMARY KEY, reply TEXT NOT NULL)")

    def get(self, key: str) -> str | None:
        """The reply under a key, or None."""
        rows = self.run("SELECT reply FROM replies WHERE key = ?", key)
        return rows[0][0] if rows else None

    def put(self, key: str, reply: str) -> None:
        """Store a reply."""
        self.run("INSERT OR REPLACE INTO replies VALUES (?, ?)", key, reply)

    def drop(self, keys: Iterable[str]) -> None:
        """Delete these keys."""
        for key in keys:
            self.run("DELETE FROM replies WHERE key = ?", key)
