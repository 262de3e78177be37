"""A recommender's lift: how far its score is from the baseline's, as a share of the baseline's."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from recsandbox.experiments.evaluation.comparison import Comparison, Evidence, Scores
from recsandbox.experiments.evaluation.estimates import Estimate
from recsandbox.experiments.evaluation.metrics import direction

COLUMNS = [
    "lift",
    "lift_low",
    "lift_high",
    "difference",
    "difference_low",
    "difference_high",
    "held_out",
    "held_out_low",
    "held_out_high",
]


@dataclass(eq=False)
class Lift:
    """A `score` against the baseline's. Its interval leaves out zero exactly when that of `difference` does."""

    score: Estimate
    base: Estimate
    difference: Estimate
    """The score less the baseline's, paired by user and corrected for the other tests."""
    real: "Lift | None" = None
    """The same by held-out behaviour, where it can measure it."""
    evidence: Evidence = Evidence.NONE

    @property
    def value(self) -> float:
        """The lift, where 0.1 is 10% more. NaN if the baseline scores 0."""
        return self.difference.value / (abs(self.base.value) or np.nan)

    @cached_property
    def interval(self) -> tuple[float, float]:
        """Fieller's 95% interval of a ratio. NaN if the baseline's score may be 0."""
        gap, base, paired = self.difference, self.base, self.score - self.base
        if not gap.std_error > 0:
            return self.value + gap.std_error, self.value + gap.std_error
        t_squared, size = (gap.half_width / gap.std_error) ** 2, abs(base.value)
        most = gap.std_error * base.std_error
        shared = (self.score.std_error**2 - base.std_error**2 - paired.std_error**2) / 2
        shared = np.sign(base.value) * np.clip(shared, -most, most)
        a, b = size**2 - t_squared * base.std_error**2, gap.value * size - t_squared * shared
        if not a > 0:
            return np.nan, np.nan
        root = np.sqrt(max(b**2 - a * (gap.value**2 - gap.half_width**2), 0))
        low = float((b - root) / a)
        if (
            low < -1
            and base.value > 0
            and not (self.score.shares is not None and (self.score.by_user < -1e-9).any())
        ):
            low = -1  # what is never negative can lose no more than all
        return low, float((b + root) / a)

    def row(self) -> dict[str, float]:
        """The values of `COLUMNS`, for a table."""
        real = (self.real.value, *self.real.interval) if self.real else (np.nan,) * 3
        values = self.value, *self.interval, *self.difference.row().values(), *real
        return dict(zip(COLUMNS, values, strict=True))


def lifts(comparison: Comparison, baseline: str) -> dict[str, Lift]:
    """Each other recommender's lift, best first, with the correction and the evidence of its pair."""
    found = {}
    for pair in comparison.pairs:
        if baseline in (pair.better, pair.worse):
            name, way = (pair.worse, -1) if pair.better == baseline else (pair.better, 1)
            way *= direction(comparison.metric)
            lift = found[name] = lift_of(comparison.scores, name, baseline, pair.lead, way)
            lift.evidence = pair.evidence
            if pair.real_lead and not comparison.offline:
                lift.real = lift_of(comparison.real, name, baseline, pair.real_lead, way)
    return found


def lift_of(scores: Scores, name: str, baseline: str, lead: Estimate, way: int = 1) -> Lift:
    """The lift of `name` by these scores, whose corrected difference is `lead` times `way`."""
    return Lift(scores[name], scores[baseline], replace(lead * way, tests=lead.tests))
