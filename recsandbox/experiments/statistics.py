"""Means with intervals whose unit is the real user, and paired differences between them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

LEVEL = 0.95
TRAINING_LUCK = 0.015
"""How far a metric moves from one training seed to the next, as a share of itself."""


@dataclass(eq=False)
class Estimate:
    """A mean over sessions. A user's clones and rounds count as one draw, not as many.

    The standard error is the one that resampling users converges to, in closed form.
    """

    by_seed: np.ndarray
    """The mean under each training seed."""
    influence: np.ndarray
    """Training seeds × users: how far each user pulls that mean."""
    present: np.ndarray
    """Which users have any value."""
    allowance: float = 0.0
    """Variance from the luck of training that was not measured. It enters `p_value` alone."""

    @classmethod
    def of(cls, values: ArrayLike, users: np.ndarray, size: int) -> Self:
        """The mean of `values`, NaNs aside, where `users` says whose each is, out of `size`."""
        values = np.asarray(values, dtype=float)
        known = ~np.isnan(values)
        counts = np.bincount(users[known], minlength=size)
        totals = np.bincount(users[known], values[known], size)
        mean = totals.sum() / counts.sum() if known.any() else np.nan
        influence = (totals - mean * counts) / max(counts.sum(), 1)
        return cls(np.array([mean]), influence[None], counts > 0)

    @classmethod
    def slope(cls, x: ArrayLike, y: ArrayLike, users: np.ndarray, size: int) -> Self:
        """The least-squares slope of `y` on `x`."""
        xs, ys = np.asarray(x, dtype=float), np.asarray(y, dtype=float)
        known = ~np.isnan(xs + ys)
        xs, ys = (values[known] - values[known].sum() / max(known.sum(), 1) for values in (xs, ys))
        if not xs.any():
            return cls.of(xs * np.nan, users[known], size)
        slope = xs @ ys / (xs @ xs)
        return cls.of(slope + xs * (ys - slope * xs) / (xs**2).mean(), users[known], size)

    def trained_once(self) -> "Estimate":
        """For one training of a model that another seed would have made a little different."""
        return replace(self, allowance=(TRAINING_LUCK * self.value) ** 2)

    def root(self) -> "Estimate":
        """The square root, by the delta method."""
        roots = np.sqrt(self.by_seed)
        return Estimate(roots, self.influence / np.maximum(2 * roots[:, None], 1e-12), self.present)

    @classmethod
    def over_seeds(cls, estimates: Sequence["Estimate"]) -> Self:
        return cls(
            np.concatenate([estimate.by_seed for estimate in estimates]),
            np.vstack([estimate.influence for estimate in estimates]),
            np.any([estimate.present for estimate in estimates], axis=0),
            # A few seeds measure their own spread poorly, so the allowance fades and does not vanish.
            estimates[0].allowance / len(estimates) ** 2,
        )

    def __sub__(self, other: "Estimate") -> "Estimate":
        """The difference, paired by user."""
        present = self.present | other.present
        return Estimate(
            self.by_seed - other.by_seed,
            self.influence - other.influence,
            present,
            self.allowance + other.allowance,
        )

    @property
    def value(self) -> float:
        return float(self.by_seed.mean())

    @property
    def users(self) -> int:
        return int(self.present.sum())

    @cached_property
    def _error(self) -> tuple[float, float]:
        """The standard error, and its degrees of freedom by Satterthwaite's rule."""
        users, seeds = self.users, len(self.by_seed)
        if users < 2:
            return np.nan, 1
        shared = self.influence.mean(axis=0)
        of_users = shared @ shared * users / (users - 1)
        if seeds == 1 or not of_users:
            return float(np.sqrt(of_users)), users - 1
        # Part of the spread between seeds is user-level noise, which is already counted.
        counted = np.square(self.influence - shared).sum() / (seeds - 1)
        of_seeds = max(self.by_seed.var(ddof=1) - counted, 0) / seeds
        total = of_users + of_seeds
        freedom = total**2 / (of_users**2 / (users - 1) + of_seeds**2 / (seeds - 1))
        return float(np.sqrt(total)), freedom

    @property
    def error(self) -> float:
        return self._error[0]

    @property
    def margin(self) -> float:
        return float(special.stdtrit(self._error[1], (1 + LEVEL) / 2) * self.error)

    @property
    def low(self) -> float:
        return self.value - self.margin

    @property
    def high(self) -> float:
        return self.value + self.margin

    @property
    def p_value(self) -> float:
        """Two-sided, against a true value of zero."""
        if not self.error > 0:
            return float(np.isnan(self.error) or self.value == 0)
        spread = np.sqrt(self.error**2 + self.allowance)
        return float(2 * special.stdtr(self._error[1], -abs(self.value) / spread))

    @property
    def sign(self) -> int:
        """1 or -1 if the whole interval lies on that side of zero, and otherwise 0."""
        return int(self.low > 0) - int(self.high < 0)

    def row(self) -> dict[str, float]:
        return {"value": self.value, "low": self.low, "high": self.high}


def holm(p_values: Sequence[float]) -> np.ndarray:
    """P-values adjusted so that the chance of any false finding stays at the stated level."""
    order = np.argsort(p_values, kind="stable")
    adjusted = np.empty(len(order))
    scaled = np.asarray(p_values, dtype=float)[order] * np.arange(len(order), 0, -1)
    adjusted[order] = np.minimum(np.maximum.accumulate(scaled), 1)
    return adjusted
