"""The audit's checks, each with a plain question and a stated bar."""

from dataclasses import dataclass, field
from math import isnan

import pandas as pd

from recsandbox.experiments.report.findings import Section, Table, figure, number
from recsandbox.experiments.statistics import Estimate


@dataclass
class Scorecard:
    subject: str = "The agents"
    rows: list[tuple[str, float, str, str, str]] = field(default_factory=list)

    def at_least(self, question: str, measure: str, found: Estimate | float, bar: float) -> None:
        self._add(question, measure, found, f"≥ {bar:.3g}", _value(found) >= bar)

    def at_most(self, question: str, measure: str, found: Estimate | float, bar: float) -> None:
        self._add(question, measure, found, f"≤ {bar:.3g}", _value(found) <= bar)

    def _add(
        self, question: str, measure: str, found: Estimate | float, bar: str, met: bool
    ) -> None:
        shown = figure(found) if isinstance(found, Estimate) else number(found)
        outcome = "not measured" if isnan(_value(found)) else "pass" if met else "fail"
        self.rows.append((question, _value(found), f"{measure} {shown}", bar, outcome))

    @property
    def failed(self) -> list[str]:
        return [row[0] for row in self.rows if row[-1] == "fail"]

    @property
    def summary(self) -> str:
        passed = sum(row[-1] == "pass" for row in self.rows)
        if self.failed:
            count = f"{len(self.failed)} of {passed + len(self.failed)}"
            return (
                f"{self.subject} fail {count} checks against real people: {' '.join(self.failed)}"
            )
        return (
            f"{self.subject} pass all {passed} checks against real people."
            if passed
            else "There was too little to check the agents against."
        )

    def frame(self) -> pd.DataFrame:
        return pd.DataFrame(self.rows, columns=["question", "value", "found", "bar", "outcome"])

    def section(self, title: str, text: list[str], headline: bool = True) -> Section:
        rows = [[question, outcome, found, bar] for question, _, found, bar, outcome in self.rows]
        table = Table(
            name="Scorecard",
            columns=["question", "outcome", "found", "bar"],
            rows=rows,
            headline=headline,
        )
        return Section(title=title, text=text, tables=[table])


def _value(found: Estimate | float) -> float:
    return found.value if isinstance(found, Estimate) else float(found)
