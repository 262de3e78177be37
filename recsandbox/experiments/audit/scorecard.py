"""The audit's checks, each with a plain question and a stated bar."""

from dataclasses import dataclass, field
from typing import NamedTuple

import pandas as pd

from recsandbox.experiments.evaluation.estimates import FEWEST_USERS, Estimate
from recsandbox.experiments.results.findings import Section, Table
from recsandbox.experiments.results.formatting import format_float

UNCLEAR, TOO_FEW = "too close to tell", "too few users"


class Interval(NamedTuple):
    """A figure with its 95% interval, and the number of real users that it rests on."""

    value: float
    low: float
    high: float
    users: int


@dataclass
class Scorecard:
    """The audit's checks. One passes or fails only if its whole interval does."""

    subject: str = "The agents"
    rows: list[tuple[str, float, str, str, str, float, float]] = field(default_factory=list)

    def at_least(self, question: str, measure: str, found: Estimate | Interval, bar: float) -> None:
        """Add a check that `found` is above `bar`."""
        self._add(question, measure, found, f"> {bar:.3g}", found.low > bar, found.high < bar)

    def at_most(self, question: str, measure: str, found: Estimate | Interval, bar: float) -> None:
        """Add a check that `found` is below `bar`."""
        self._add(question, measure, found, f"< {bar:.3g}", found.high < bar, found.low > bar)

    def _add(
        self,
        question: str,
        measure: str,
        found: Estimate | Interval,
        bar: str,
        passes: bool,
        fails: bool,
    ) -> None:
        outcome = (
            TOO_FEW
            if found.users < FEWEST_USERS
            else "pass"
            if passes
            else "fail"
            if fails
            else UNCLEAR
        )
        value, low, high = map(format_float, (found.value, found.low, found.high))
        shown = f"{measure} {value} ({low} to {high})"
        self.rows.append((question, found.value, shown, bar, outcome, found.low, found.high))

    @property
    def summary(self) -> str:
        """The outcomes in a sentence."""
        table = self.frame()
        passed, failed = (
            table["question"][table["outcome"] == o].tolist() for o in ("pass", "fail")
        )
        if failed:
            return f"{self.subject} fail {len(failed)} of {len(table)} checks: {' '.join(failed)}"
        if table.empty:
            return "These pages cannot check the agents. `recsandbox audit` can do more."
        if not passed:
            return (
                "No check of the agents is settled: that takes more agents, or more held-out rows."
            )
        others = len(table) - len(passed)
        rest = f" For the other {others}, it is {UNCLEAR}." * bool(others)
        return f"{self.subject} pass {len(passed)} of {len(table)} checks against held-out behaviour.{rest}"

    def frame(self) -> pd.DataFrame:
        """The checks, as scorecard.csv holds them."""
        return pd.DataFrame(
            self.rows, columns=["question", "value", "found", "bar", "outcome", "low", "high"]
        )

    def section(self, title: str, text: list[str], headline: bool = True) -> Section:
        """The checks as a section of the report."""
        columns = ["question", "outcome", "found", "bar"]
        table = Table(
            name="Scorecard",
            caption="A check passes or fails only if its whole 95% interval, in brackets, does.",
            columns=columns,
            rows=self.frame()[columns].to_numpy().tolist(),
            headline=headline,
        )
        return Section(title=title, text=text, tables=[table])
