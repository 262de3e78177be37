"""Means with intervals whose unit is the real user, and paired differences between them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

LEVEL = 0.95
FEWEST_USERS = 30
"""With fewer, the spread of their values says too little about its own error."""

Key = TypeVar("Key")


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
    tests: float = 1
    """The factor by which other tests raise its p-value. The interval widens to agree."""
    model: np.ndarray = field(default_factory=lambda: np.zeros(0))
    """How far each independent source of error in the agents' model moves it. No clone lessens that."""
    shares: np.ndarray | None = None
    """Training seeds × users: each one's part of a mean's weight. What is no mean has none."""

    @classmethod
    def of(cls, values: ArrayLike, users: np.ndarray, size: int) -> Self:
        """The mean of `values`, NaNs aside, where `users` says whose each is, out of `size`."""
        values = np.asarray(values, dtype=float)
        known = ~np.isnan(values)
        return cls.of_totals(
            np.bincount(users[known], values[known], size),
            np.bincount(users[known], minlength=size),
        )

    @classmethod
    def of_totals(cls, totals: np.ndarray, counts: np.ndarray) -> Self:
        """The mean, from each user's total and the number of values in it."""
        whole = max(counts.sum(), 1)
        mean = totals.sum() / whole if counts.any() else np.nan
        influence = (totals - mean * counts) / whole
        return cls(np.array([mean]), influence[None], counts > 0, shares=counts[None] / whole)

    @classmethod
    def weighted(
        cls, values: np.ndarray, weights: np.ndarray, users: np.ndarray, size: int
    ) -> "Estimate":
        """As `of`, with a weight for each value. One of no weight counts as absent."""
        own = weights > 0
        above, below = (cls.of(each[own], users[own], size) for each in (values * weights, weights))
        totals = np.bincount(users[own], weights[own], size)
        return replace(above / below, shares=totals[None] / (totals.sum() or 1))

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

    def among(self, users: np.ndarray) -> "Estimate":
        """The same mean over these user rows alone. It pairs only with others over the same rows."""
        assert self.shares is not None
        shares = self.shares[:, users]
        totals = self.influence[:, users] + self.by_seed[:, None] * shares
        totals[abs(totals) <= 1e-12 * abs(self.by_seed[:, None]) * shares] = (
            0  # what rounding leaves of a zero
        )
        weight = shares.sum(axis=1, keepdims=True)
        weight[weight == 0] = np.nan
        means = totals.sum(axis=1, keepdims=True) / weight
        part = Estimate(means[:, 0], (totals - means * shares) / weight, self.present[users])
        return replace(part.as_part_of(self), shares=shares / weight)

    def as_part_of(self, whole: "Estimate") -> "Estimate":
        """This estimate, with the same relative error of the agents' model as `whole` has."""
        return replace(
            self, model=whole.model * np.nan_to_num(self.value / (whole.value or np.inf))
        )

    def between_seeds(self) -> "Estimate":
        """This difference as one between two seeds of a method, whose spread it then measures."""
        shared = self.influence.mean(axis=0)
        return Estimate(
            np.array([0, 2 * self.value]),
            np.stack([shared, shared]),
            self.present,
            model=self.model,
        )

    def root(self) -> "Estimate":
        """The square root, by the delta method."""
        roots = np.sqrt(self.by_seed)
        return Estimate(roots, self.influence / np.maximum(2 * roots[:, None], 1e-12), self.present)

    @classmethod
    def over_seeds(cls, estimates: Sequence["Estimate"]) -> Self:
        """One estimate from one for each training seed. Its interval covers their spread."""
        shares = [estimate.shares for estimate in estimates if estimate.shares is not None]
        return cls(
            np.concatenate([estimate.by_seed for estimate in estimates]),
            np.vstack([estimate.influence for estimate in estimates]),
            np.any([estimate.present for estimate in estimates], axis=0),
            model=reduce(_combined, (estimate.model / len(estimates) for estimate in estimates)),
            shares=np.vstack(shares) if len(shares) == len(estimates) else None,
        )

    def __add__(self, other: "Estimate") -> "Estimate":
        """The sum, paired by user."""
        present, model = self.present | other.present, _combined(self.model, other.model)
        return Estimate(
            self.by_seed + other.by_seed, self.influence + other.influence, present, model=model
        )

    def __sub__(self, other: "Estimate") -> "Estimate":
        """The difference, paired by user."""
        return self + other * -1

    def __mul__(self, factor: float) -> "Estimate":
        """The estimate times a number."""
        by_seed, influence = self.by_seed * factor, self.influence * factor
        return replace(
            self, by_seed=by_seed, influence=influence, tests=1, model=self.model * factor
        )

    def times(self, other: "Estimate") -> "Estimate":
        """The product, paired by user, by the delta method."""
        influence = (
            self.influence * other.by_seed[:, None] + other.influence * self.by_seed[:, None]
        )
        model = _combined(self.model * other.value, other.model * self.value)
        return Estimate(
            self.by_seed * other.by_seed, influence, self.present | other.present, model=model
        )

    def __truediv__(self, other: "Estimate") -> "Estimate":
        """The ratio, paired by user, by the delta method."""
        below = np.where(other.by_seed == 0, np.nan, other.by_seed)
        ratios = self.by_seed / below
        influence = (self.influence - ratios[:, None] * other.influence) / below[:, None]
        model = _combined(self.model, -ratios.mean() * other.model) / below.mean()
        return Estimate(ratios, influence, self.present | other.present, model=model)

    def unpaired_less(self, other: "Estimate") -> "Estimate":
        """The difference from an estimate over other units, such as items."""
        seeds = max(len(self.by_seed), len(other.by_seed))
        sides = (self.influence, -other.influence)
        influence = np.hstack([np.broadcast_to(side, (seeds, side.shape[1])) for side in sides])
        return Estimate(self.by_seed - other.by_seed, influence, np.r_[self.present, other.present])

    def resampled(self, counts: np.ndarray) -> np.ndarray:
        """Its value for each row of `counts`, which says how often each user is drawn."""
        return self.value + counts @ self.influence.mean(axis=0)

    @property
    def value(self) -> float:
        """The mean over training seeds."""
        return float(self.by_seed.mean())

    @property
    def users(self) -> int:
        """How many real users it rests on."""
        return int(self.present.sum())

    @property
    def by_user(self) -> np.ndarray:
        """Each user's own mean, over the training seeds; NaN for a user with no value."""
        assert self.shares is not None
        shares = np.where(self.shares > 0, self.shares, np.nan)
        return (self.by_seed[:, None] + self.influence / shares).mean(axis=0)

    @property
    def effective_users(self) -> float:
        """How many users of equal weight a mean is worth."""
        assert self.shares is not None
        return float(1 / (np.nan_to_num(self.shares[0] @ self.shares[0]) or np.inf))

    @cached_property
    def _error(self) -> tuple[float, float]:
        """The standard error, and its degrees of freedom by Satterthwaite's rule."""
        users, seeds = self.users, len(self.by_seed)
        if users < 2:
            return np.nan, 1
        shared = self.influence.mean(axis=0)
        of_users = shared @ shared * users / (users - 1)
        if of_users < 1e-24 and users < FEWEST_USERS:  # a few can agree by chance
            return np.nan, 1
        of_seeds = 0.0
        if seeds > 1 and of_users:
            # Part of the spread between seeds is user-level noise, which is already counted.
            counted = np.square(self.influence - shared).sum() / (seeds - 1)
            of_seeds = max(self.by_seed.var(ddof=1) - counted, 0) / seeds
        total = of_users + of_seeds + self.model @ self.model
        if total == of_users:
            return float(np.sqrt(total)), users - 1
        with np.errstate(divide="ignore"):
            freedom = total**2 / (of_users**2 / (users - 1) + of_seeds**2 / max(seeds - 1, 1))
        return float(np.sqrt(total)), freedom

    @property
    def std_error(self) -> float:
        """The standard error, or NaN if too few users give it."""
        return self._error[0]

    @property
    def half_width(self) -> float:
        """Half the width of the 95% interval."""
        return float(
            special.stdtrit(self._error[1], 1 - (1 - LEVEL) / 2 / self.tests) * self.std_error
        )

    @property
    def low(self) -> float:
        """The lower end of the interval."""
        return self.value - self.half_width

    @property
    def high(self) -> float:
        """The upper end of the interval."""
        return self.value + self.half_width

    @property
    def p_value(self) -> float:
        """The two-sided p-value against a true value of zero."""
        if not self.std_error > 0:
            return float(np.isnan(self.std_error) or self.value == 0)
        return min(
            self.tests
            * 2
            * float(special.stdtr(self._error[1], -abs(self.value) / self.std_error)),
            1,
        )

    @property
    def sign(self) -> int:
        """1 or -1 if the whole interval lies on that side of zero, and otherwise 0."""
        return int(self.low > 0) - int(self.high < 0)

    def row(self) -> dict[str, float]:
        """`value`, `low` and `high`, for a table."""
        return {"value": self.value, "low": self.low, "high": self.high}


def _combined(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The errors of a sum. Those of one model add up, and those of two are independent."""
    return first + second if len(first) == len(second) else np.r_[first, second]


def corrected(differences: Mapping[Key, Estimate]) -> dict[Key, Estimate]:
    """Differences that one finding reads together, with Holm's correction.

    This is the one rule of significance: a difference counts if its `sign` is not 0, which is
    exactly when its `p_value` is under 0.05. The chance of any false finding is then at most 5%.
    """
    found, highest = dict(differences), 0.0
    p_values = {key: replace(gap, tests=1).p_value for key, gap in found.items()}
    for rank, key in enumerate(sorted(found, key=p_values.__getitem__)):
        p, left = p_values[key], len(found) - rank
        highest = max(highest, p * left)
        found[key] = replace(found[key], tests=highest / p if p else left)
    return found


def pooled(seeds: Sequence[Mapping[Key, Estimate]]) -> dict[Key, Estimate]:
    """Each estimate over all training seeds, from a set of them for each seed."""
    shared = [key for key in seeds[0] if all(key in each for each in seeds)]
    return {key: Estimate.over_seeds([each[key] for each in seeds]) for key in shared}
