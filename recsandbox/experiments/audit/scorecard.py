"""The audit's checks, each with a plain question and a stated bar."""

from dataclasses import dataclass, field

import pandas as pd

from recsandbox.experiments.report.findings import Section, Table, figure, number
from recsandbox.experiments.statistics import Estimate

UNCLEAR = "too close to tell"


@dataclass
class Scorecard:
    subject: str = "The agents"
    rows: list[tuple[str, float, str, str, str]] = field(default_factory=list)

    def at_least(self, question: str, measure: str, found: Estimate | float, bar: float) -> None:
        self._add(question, measure, found, bar, "≥")

    def at_most(self, question: str, measure: str, found: Estimate | float, bar: float) -> None:
        self._add(question, measure, found, bar, "≤")

    def _add(
        self, question: str, measure: str, found: Estimate | float, bar: float, sign: str
    ) -> None:
        """An estimate passes or fails only if its whole interval does. A plain number has no doubt."""
        value, margin = (
            (found.value, found.margin) if isinstance(found, Estimate) else (float(found), 0)
        )
        lead = value - bar if sign == "≥" else bar - value
        outcome = "pass" if lead >= margin else "fail" if lead < -margin else UNCLEAR
        shown = figure(found) if isinstance(found, Estimate) else number(found)
        self.rows.append((question, value, f"{measure} {shown}", f"{sign} {bar:.3g}", outcome))

    @property
    def summary(self) -> str:
        passed, failed, unclear = (
            [row[0] for row in self.rows if row[-1] == outcome]
            for outcome in ("pass", "fail", UNCLEAR)
        )
        if failed:
            return (
                f"{self.subject} fail {len(failed)} of {len(self.rows)} checks: {' '.join(failed)}"
            )
        if not passed:
            return "There was too little held-out data to check the agents against."
        rest = f" For the other {len(unclear)}, it is {UNCLEAR}." * bool(unclear)
        return (
            f"{self.subject} pass {len(passed)} of {len(self.rows)} "
            f"checks against held-out behaviour.{rest}"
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
