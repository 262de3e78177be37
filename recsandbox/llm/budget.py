"""Hard caps. A call's worst case is booked before it goes out, and corrected when it returns."""

import threading
from pathlib import Path
from typing import Any, NamedTuple

from recsandbox.llm.settings import LLMSettings
from recsandbox.llm.store import Database
from recsandbox.support.errors import LLMError

Tokens = tuple[int, int]
"""Read and written."""


class Booking(NamedTuple):
    row: int
    worst: Tokens


class Budget:
    """The ledger is on disk, so the caps hold across resumes, calls lost to a kill included."""

    def __init__(self, settings: LLMSettings, path: Path | str) -> None:
        self.settings, self._changed, self._in_flight = settings, threading.Condition(), 0
        self.ledger = Database(path, "calls (kind TEXT, input INT, output INT, confirmed INT)")
        totals = self.ledger.run("SELECT TOTAL(input), TOTAL(output) FROM calls")[0]
        self._read, self._written = map(int, totals)

    def book(self, kind: str, worst: Tokens) -> Booking:
        with self._changed:
            while cap := self._cap_passed(self._read + worst[0], self._written + worst[1]):
                if not self._in_flight:
                    raise LLMError(
                        f"The next call could pass {cap}. Raise it and run the same command "
                        "again: nothing is paid for twice."
                    )
                self._changed.wait()
            self._count(worst, (0, 0), 1)
            insert = "INSERT INTO calls VALUES (?, ?, ?, 0) RETURNING rowid"
            return Booking(self.ledger.run(insert, kind, *worst)[0][0], worst)

    def settle(self, booking: Booking, used: Tokens | None) -> None:
        """With no word of what was used, the worst case stands."""
        with self._changed:
            if used is not None:
                update = "UPDATE calls SET input = ?, output = ?, confirmed = 1 WHERE rowid = ?"
                self.ledger.run(update, *used, booking.row)
            self._count(used or booking.worst, booking.worst, -1)
            self._changed.notify_all()

    def usage(self) -> list[dict[str, Any]]:
        sums = (
            "SELECT kind, COUNT(*), SUM(input), SUM(output), "
            "SUM(1 - confirmed) FROM calls GROUP BY 1"
        )
        columns = ("kind", "calls", "input_tokens", "output_tokens", "unconfirmed_calls")
        return [dict(zip(columns, row, strict=True)) for row in self.ledger.run(sums)]

    def _count(self, added: Tokens, removed: Tokens, calls: int) -> None:
        self._read += added[0] - removed[0]
        self._written += added[1] - removed[1]
        self._in_flight += calls

    def _cap_passed(self, read: int, written: int) -> str | None:
        limits = self.settings
        if read + written > limits.max_tokens:
            return f"llm.max_tokens ({limits.max_tokens:,})"
        if (
            limits.max_cost
            and limits.prices
            and limits.prices.cost(read, written) > limits.max_cost
        ):
            return f"llm.max_cost ({limits.max_cost:g})"
        return None
