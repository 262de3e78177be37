"""A data set's own rating scale, and what counts as liked on it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

MOST_LEVELS = 12


@dataclass(eq=False)
class Scale:
    """The ratings that a data set uses, and the one above which an item is liked."""

    levels: np.ndarray
    """The ratings that agents can give, ascending. A finer scale is thinned to its quantiles."""
    liked_above: float
    likes_only: bool = False
    """Whether the log has likes and no ratings, so that the lower level is no dislike."""

    @classmethod
    def of(cls, ratings: np.ndarray, liked_above: float | None = None) -> Self | None:
        """The scale that `ratings` use, or None if they are absent or all the same."""
        ratings = ratings[~np.isnan(ratings)]
        levels = np.unique(ratings)
        if len(levels) < 2:
            return None
        low, high = float(levels[0]), float(levels[-1])
        if len(levels) > MOST_LEVELS:
            cuts = np.linspace(0, 1, MOST_LEVELS)
            levels = np.unique(np.quantile(ratings, cuts, method="nearest"))
        if liked_above is None:
            # Above 3 of 5, with or without half stars; above 6 of 10; the upper of two values.
            floor = min(low, 0)
            liked_above = round(max(floor + 0.6 * (high - floor), (low + high) / 2), 6)
        return cls(levels, liked_above)

    @property
    def low(self) -> float:
        """The lowest rating."""
        return float(self.levels[0])

    @property
    def high(self) -> float:
        """The highest rating."""
        return float(self.levels[-1])

    def unit(self, ratings: np.ndarray) -> np.ndarray:
        """Ratings mapped so that the scale runs from 0 to 1."""
        return (ratings - self.low) / (self.high - self.low)

    def level_of(self, ratings: np.ndarray) -> np.ndarray:
        """The position of the level nearest to each rating."""
        return np.searchsorted((self.levels[1:] + self.levels[:-1]) / 2, ratings)
