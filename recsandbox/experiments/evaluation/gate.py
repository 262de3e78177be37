"""The gate: whether a candidate is shown to lose less than an allowed share of a metric."""

from enum import StrEnum
from typing import NamedTuple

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


class Check(NamedTuple):
    """One candidate's lift on one metric, against the loss that is allowed."""

    recommender: str
    metric: str
    allowed: float
    lift: Lift
    outcome: Outcome
    reason: str


def check(
    comparison: Comparison, name: str, lift: Lift, allowed: float, agents_are_blind: bool
) -> Check:
    """Judge one lift. If `agents_are_blind`, they predict no real choice, and only held-out
    behaviour can pass it."""
    way = direction(comparison.metric)
    ours, real = _outcome(lift, allowed, way), lift.real and _outcome(lift.real, allowed, way)
    really_loses = lift.real and lift.real.difference.sign == -way
    is_suspect = name in comparison.suspects

    def judged(outcome: Outcome, reason: str) -> Check:
        return Check(name, comparison.metric, allowed, lift, outcome, reason)

    if lift.difference.users < FEWEST_USERS:
        return judged(Outcome.UNCLEAR, f"it rests on fewer than {FEWEST_USERS} real users")
    if comparison.offline and is_suspect:
        return judged(Outcome.UNCLEAR, "it may have seen test")
    if not comparison.agents_testify:
        return judged(Outcome.UNCLEAR, "the log is too thin for a verdict")
    if agents_are_blind and not comparison.offline:
        if real and real is not Outcome.UNCLEAR and not is_suspect:
            return judged(
                real, "by held-out behaviour alone, since the agents do not predict real choices"
            )
        return judged(
            Outcome.UNCLEAR,
            "the agents do not predict real choices, and held-out behaviour cannot tell",
        )
    if ours is Outcome.FAIL:
        return judged(ours, "its whole interval is past the limit")
    if real is Outcome.FAIL:
        return judged(real, "held-out behaviour is past the limit")
    if really_loses and real is Outcome.UNCLEAR:
        return judged(real, "held-out behaviour shows a loss that may be past the limit")
    if ours is Outcome.UNCLEAR:
        return judged(ours, "its interval reaches past the limit")
    by_both = real is Outcome.PASS and not is_suspect
    return judged(
        ours,
        "by held-out behaviour"
        if comparison.offline
        else "by both witnesses"
        if by_both
        else "in simulation",
    )


def _outcome(lift: Lift, allowed: float, way: int) -> Outcome:
    worst, best = np.sort(way * np.array(lift.interval))
    if np.isnan(worst):  # the baseline may score 0, of which no share says anything
        return (Outcome.UNCLEAR, Outcome.PASS, Outcome.FAIL)[way * lift.difference.sign]
    return (
        Outcome.PASS if worst > -allowed else Outcome.FAIL if best < -allowed else Outcome.UNCLEAR
    )
