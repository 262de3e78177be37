"""Hard caps. A call's worst case is booked before it goes out, and corrected when it returns."""

import threading
from pathlib import Path
from typing import Any, NamedTuple

from recsandbox.llm.cache import Database
from recsandbox.llm.settings import LLMSettings, Prices
from recsandbox.support.errors import LLMError

USAGE = ("kind", "calls", "input_tokens", "output_tokens", "unconfirmed_calls", "cost")


class Tokens(NamedTuple):
    """Numbers of tokens read and written."""

    read: int
    written: int

    def cost(self, prices: Prices | None) -> float | None:
        """Their cost, if there are prices."""
        return prices.cost(*self) if prices else None


class Booking(NamedTuple):
    """A call in flight: its row of the ledger, its worst case and its prices."""

    row: int
    worst: Tokens
    prices: Prices | None


class Budget:
    """What a run has spent, on all of its models, each at its own prices.

    The ledger is on disk, so the caps hold across resumes, calls lost to a kill included.
    """

    def __init__(self, path: Path | str, prices: Prices | None) -> None:
        self._changed, self._in_flight = threading.Condition(), 0
        self.ledger = Database(
            path, "calls (kind TEXT, input INT, output INT, confirmed INT, cost REAL)"
        )
        if "cost" not in [column[1] for column in self.ledger.run("PRAGMA table_info(calls)")]:
            self.ledger.run("ALTER TABLE calls ADD COLUMN cost REAL")  # format version 1 had none
        if prices:  # for calls that were made before the config gave any
            unpriced = "UPDATE calls SET cost = (input * ? + output * ?) / 1e6 WHERE cost IS NULL"
            self.ledger.run(unpriced, prices.input, prices.output)
        self._tokens, self._cost = self.ledger.run(
            "SELECT TOTAL(input + output), TOTAL(cost) FROM calls"
        )[0]

    def book(self, kind: str, worst: Tokens, settings: LLMSettings) -> Booking:
        """Wait until the call fits under the caps, or raise if it never will."""
        with self._changed:
            while cap := self._cap_passed(worst, settings):
                if not self._in_flight:
                    raise LLMError(
                        f"The next call could pass {cap}. Raise it and run the same command "
                        "again: nothing is paid for twice."
                    )
                self._changed.wait()
            insert = "INSERT INTO calls VALUES (?, ?, ?, 0, ?)"
            row = self.ledger.insert(insert, kind, *worst, worst.cost(settings.prices))
            self._count(worst, settings.prices, 1)
            self._in_flight += 1
            return Booking(row, worst, settings.prices)

    def settle(self, booking: Booking, used: Tokens | None, confirmed: bool) -> None:
        """Replace a booking by what was `used`: None for a call that was refused or never sent."""
        with self._changed:
            self._in_flight -= 1
            self._changed.notify_all()
            self._count(booking.worst, booking.prices, -1)
            if used is None:
                self.ledger.run("DELETE FROM calls WHERE rowid = ?", booking.row)
                return
            self._count(used, booking.prices, 1)
            update = (
                "UPDATE calls SET input = ?, output = ?, confirmed = ?, cost = ? WHERE rowid = ?"
            )
            self.ledger.run(update, *used, confirmed, used.cost(booking.prices), booking.row)

    def usage(self) -> list[dict[str, Any]]:
        """A row of `USAGE` for each kind of call."""
        sums = (
            "SELECT kind, COUNT(*), SUM(input), SUM(output), SUM(1 - confirmed), SUM(cost) "
            "FROM calls GROUP BY 1"
        )
        return [dict(zip(USAGE, row, strict=True)) for row in self.ledger.run(sums)]

    def _count(self, tokens: Tokens, prices: Prices | None, sign: int) -> None:
        self._tokens += sign * sum(tokens)
        self._cost += sign * (tokens.cost(prices) or 0)

    def _cap_passed(self, worst: Tokens, caps: LLMSettings) -> str | None:
        if self._tokens + sum(worst) > caps.max_tokens:
            return f"llm.max_tokens ({caps.max_tokens:,})"
        if caps.max_cost and self._cost + (worst.cost(caps.prices) or 0) > caps.max_cost:
            return f"llm.max_cost ({caps.max_cost:g})"
        return None
