"""The gate: whether a candidate is shown to lose less than an allowed share of a metric."""

from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np

from recsandbox.experiments.evaluation.comparison import Comparison
from recsandbox.experiments.evaluation.estimates import FEWEST_USERS
from recsandbox.experiments.evaluation.lifts import Lift
from recsandbox.experiments.evaluation.metrics import direction


class Outcome(StrEnum):
    """How a check ends. Only `PASS` opens the gate."""

    PASS = "pass"
    FAIL = "fail"
    UNCLEAR = "too little evidence"


@dataclass(eq=False)
class Check:
    """One candidate's lift on one metric, against the share that it is `allowed` to lose."""

    comparison: Comparison
    recommender: str
    baseline: str
    lift: Lift
    allowed: float
    agents_are_blind: bool = False
    """If so, they predict no real choice, and only held-out behaviour can pass it."""
    unserved: float = 0
    """The share of the baseline's users that the candidate has no list for, and who were left out."""
    of_a_visit: Lift | None = None
    """For a total over days, which held-out behaviour cannot measure: the lift in one session."""

    def judge(self) -> tuple[Outcome, str]:
        """The outcome, and the reason for it."""
        comparison, lift = self.comparison, self.lift
        if lift.difference.users < FEWEST_USERS or np.isnan(lift.difference.value):
            return Outcome.UNCLEAR, f"it is measured on fewer than {FEWEST_USERS} real users"
        if not comparison.agents_testify:
            return Outcome.UNCLEAR, "the log is too thin for a verdict"
        if comparison.offline and {self.recommender, self.baseline} & comparison.suspects.keys():
            return Outcome.UNCLEAR, "one of the two may have seen test"
        ours, real = self._outcome(lift), self._real(lift)
        if self.agents_are_blind and not comparison.offline:
            if real in (Outcome.PASS, Outcome.FAIL):
                return (
                    real,
                    "by held-out behaviour alone, since the agents do not predict real choices",
                )
            return (
                Outcome.UNCLEAR,
                "the agents do not predict real choices, and held-out behaviour cannot tell",
            )
        if Outcome.FAIL in (ours, real):
            return (
                Outcome.FAIL,
                "its whole interval is past the limit"
                + " by held-out behaviour" * (ours is not Outcome.FAIL),
            )
        if (ours, real) == (Outcome.UNCLEAR, Outcome.PASS) and direction(
            comparison.metric
        ) * lift.value >= -self.allowed:
            return Outcome.PASS, "by held-out behaviour, and the agents lean the same way"
        if doubt := self._doubt(ours, real):
            return Outcome.UNCLEAR, doubt
        basis = (
            "by held-out behaviour"
            if comparison.offline
            else "by both witnesses"
            if real is Outcome.PASS
            else "in simulation"
        )
        return (
            Outcome.PASS,
            basis
            + f", even if the {self.unserved:.0%} of users that it has no list for get nothing"
            * (self.unserved > 0),
        )

    def _doubt(self, ours: Outcome, real: Outcome | None) -> str:
        lift, visit, way = self.lift, self.of_a_visit, direction(self.comparison.metric)
        if real is Outcome.UNCLEAR and lift.real and lift.real.difference.sign == -way:
            return "held-out behaviour shows a loss that may be past the limit"
        if real is Outcome.UNCLEAR and lift.real and way * lift.real.value < -self.allowed:
            low, high = lift.real.interval
            if lift.value < low or lift.value > high:
                return (
                    "held-out behaviour rules out the agents' lift, and its own is past the limit"
                )
        if visit and self._real(visit) is Outcome.FAIL and self._outcome(visit) is not Outcome.FAIL:
            return (
                "in one visit, held-out behaviour shows a loss past the limit that the agents miss"
            )
        if ours is not Outcome.UNCLEAR:
            return ""
        if replace(self, unserved=0)._outcome(lift) is Outcome.PASS:
            return f"it has no list for {self.unserved:.0%} of the baseline's users"
        return "its interval reaches past the limit, and more agents or users would narrow it"

    def _real(self, lift: Lift) -> Outcome | None:
        """By held-out behaviour, which speaks for no recommender that may have seen test."""
        outcome = self._outcome(lift.real) if lift.real else None
        gains = {Outcome.PASS: self.recommender}.get(outcome or Outcome.FAIL, self.baseline)
        return None if gains in self.comparison.suspects else outcome

    def _outcome(self, lift: Lift) -> Outcome:
        way = direction(self.comparison.metric)
        worst, best = np.sort(way * np.array(lift.interval))
        if np.isnan(worst):  # the baseline may score 0, of which no share says anything
            return (Outcome.UNCLEAR, Outcome.PASS, Outcome.FAIL)[way * lift.difference.sign]
        if (1 + worst) * (1 - self.unserved) >= 1 - self.allowed:
            return Outcome.PASS
        return Outcome.FAIL if best < -self.allowed else Outcome.UNCLEAR
