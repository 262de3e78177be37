"""The audit's checks, each with a plain question and a stated bar."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

import pandas as pd

from recsandbox.experiments.evaluation.estimates import FEWEST_USERS, Estimate
from recsandbox.experiments.results.findings import Section, Table, Tone
from recsandbox.experiments.results.formatting import format_float

PASS, FAIL, UNCLEAR, TOO_FEW = "pass", "fail", "too close to tell", "too few users"
TONES: dict[str, Tone] = {PASS: "good", FAIL: "bad"}


class Doubt(StrEnum):
    """What a failed check means for a verdict."""

    CHOICES = "The agents hardly know what their users choose, so rely on held-out behaviour alone."
    LEVELS = (
        "Counts, rates and the sizes of lifts may be off, though "
        "the order of recommenders can still be right."
    )
    RATINGS = "Figures that rest on ratings or likes may be off, so look at watches too."
    RANKING = "Trust a winner only where held-out behaviour confirms it."
    BASELINE = "On this log, an offline metric ranks recommenders at least as well as the agents."
    REALISM = (
        "The sessions are no stand-in for people's, so do not read them as such or train on them."
    )
    ASSUMPTIONS = "The winner rests on what was assumed, so treat it as unsettled."


class Interval(NamedTuple):
    """A figure with its 95% interval, and the number of real users that it rests on."""

    value: float
    low: float
    high: float
    users: int


class Check(NamedTuple):
    """A row of scorecard.csv."""

    question: str
    value: float
    found: str
    bar: str
    outcome: str
    low: float
    high: float
    if_it_fails: str


@dataclass
class Scorecard:
    """The audit's checks. One passes or fails only if its whole interval does."""

    subject: str = "The agents"
    rows: list[Check] = field(default_factory=list)

    def at_least(
        self, question: str, measure: str, found: Estimate | Interval, bar: float, doubt: Doubt
    ) -> None:
        """Add a check that `found` is above `bar`."""
        self._add(
            question,
            measure,
            found,
            f"> {bar:.3g}",
            int(found.low > bar) - int(found.high < bar),
            doubt,
        )

    def at_most(
        self, question: str, measure: str, found: Estimate | Interval, bar: float, doubt: Doubt
    ) -> None:
        """Add a check that `found` is below `bar`."""
        self._add(
            question,
            measure,
            found,
            f"< {bar:.3g}",
            int(found.high < bar) - int(found.low > bar),
            doubt,
        )

    def _add(
        self,
        question: str,
        measure: str,
        found: Estimate | Interval,
        bar: str,
        sign: int,
        doubt: Doubt,
    ) -> None:
        outcome = TOO_FEW if found.users < FEWEST_USERS else (UNCLEAR, PASS, FAIL)[sign]
        value, low, high = map(format_float, (found.value, found.low, found.high))
        shown = f"{measure} {value} ({low} to {high})"
        self.rows.append(
            Check(question, found.value, shown, bar, outcome, found.low, found.high, doubt.value)
        )

    @property
    def has_failed(self) -> bool:
        """Whether any check fails."""
        return any(row.outcome == FAIL for row in self.rows)

    @property
    def finds_agents_blind(self) -> bool:
        """Whether the agents' AUC on real choices fails its check, and may be no better than a coin's."""
        return any(
            row.if_it_fails == Doubt.CHOICES and row.outcome == FAIL and row.low <= 0.5
            for row in self.rows
        )

    @property
    def answer(self) -> str:
        """Whether the agents can be trusted, in a sentence."""
        outcomes = {row.outcome for row in self.rows}
        if self.finds_agents_blind:
            return "No: the agents do not predict what their users choose."
        if self.has_failed:
            return "Only in part: some checks fail."
        if PASS not in outcomes:
            return "It is too early to say."
        return (
            "Yes, as far as these checks go."
            if outcomes == {PASS}
            else "So far, yes: no check fails, but some are not settled."
        )

    @property
    def summary(self) -> str:
        """The outcomes in a sentence, and what any failure means."""
        passed, failed = (
            [row for row in self.rows if row.outcome == each] for each in (PASS, FAIL)
        )
        if failed:
            doubts = " ".join(dict.fromkeys(row.if_it_fails for row in failed))
            return (
                f"{self.subject} fail {len(failed)} of {len(self.rows)} "
                f"checks against held-out behaviour. {doubts}"
            )
        if not self.rows:
            return (
                "Too little real behaviour falls on these pages to check "
                "the agents by. `recsandbox audit` can do more."
            )
        if not passed:
            return (
                "No check of the agents is settled: that takes more agents, or more held-out rows."
            )
        others = len(self.rows) - len(passed)
        rest = f" For the other {others}, it is {UNCLEAR}." * bool(others)
        return f"{self.subject} pass {len(passed)} of {len(self.rows)} checks against held-out behaviour.{rest}"

    def frame(self) -> pd.DataFrame:
        """The checks, as scorecard.csv holds them."""
        return pd.DataFrame(self.rows, columns=list(Check._fields))

    def section(self, title: str, text: list[str], headline: bool = True) -> Section:
        """The checks as a section of the report."""
        table = Table(
            name="Scorecard",
            caption="A check passes or fails only if its whole 95% interval, in brackets, does.",
            columns=[
                "question",
                "outcome",
                "found",
                "bar",
                *["what it means for the verdict"] * self.has_failed,
            ],
            rows=[
                [
                    row.question,
                    row.outcome,
                    row.found,
                    row.bar,
                    *[row.if_it_fails * (row.outcome == FAIL)] * self.has_failed,
                ]
                for row in self.rows
            ],
            tones=[TONES.get(row.outcome, "unsure") for row in self.rows],
            headline=headline,
        )
        return Section(title=title, text=text, tables=[table] * bool(self.rows))
