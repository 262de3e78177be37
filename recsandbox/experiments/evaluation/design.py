"""Planning a pilot: which pairs to show, so that few impressions measure the gaps between recommenders."""

from bisect import bisect_left
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from recsandbox.experiments.evaluation.estimates import LEVEL

POWER = 0.8
FLOOR = 0.02
"""Where recommenders agree on a pair, it counts as this much of a disagreement. Their levels need it."""


@dataclass
class Design:
    """A way to sample the pairs that some recommenders would show."""

    shares: np.ndarray
    """Recommenders × pairs: each pair's share of the recommender's impressions."""
    rivals: list[tuple[int, int]]
    """The recommenders whose difference is wanted."""
    variance: np.ndarray
    """Of each pair's response."""

    @cached_property
    def _gaps(self) -> np.ndarray:
        return np.array(
            [(self.shares[a] - self.shares[b]) ** 2 * self.variance for a, b in self.rivals]
        )

    @cached_property
    def _worth(self) -> np.ndarray:
        """Neyman's allocation, which gives the least mean variance."""
        own = self.shares[np.unique(self.rivals)]
        return np.sqrt(self._gaps.mean(axis=0) + FLOOR * (own**2).mean(axis=0) * self.variance)

    def propensities(self, impressions: float) -> np.ndarray:
        """Each pair's chance of being among so many impressions. None is shown twice."""
        ranked = np.sort(self._worth[self._worth > 0])[::-1]
        # The scale that leaves the right total once the worthiest pairs have been capped at 1.
        scales = (min(impressions, len(ranked)) - np.arange(len(ranked))) / ranked[::-1].cumsum()[
            ::-1
        ]
        return np.minimum(self._worth * scales.max(initial=0), 1)

    def errors(self, propensities: np.ndarray) -> np.ndarray:
        """The standard error of each difference in watch rate, under these chances of showing each pair."""
        return np.sqrt(self._gaps @ (1 / np.maximum(propensities, 1e-300)))

    def needed(self, allowed: np.ndarray) -> int | None:
        """The fewest impressions that give these standard errors, or None if all pairs would not."""
        high = len(self._worth)

        def is_enough(impressions: int) -> bool:
            return bool((self.errors(self.propensities(impressions)) <= allowed).all())

        return bisect_left(range(high), True, 1, key=is_enough) if is_enough(high) else None


def standard_errors_needed(comparisons: int) -> float:
    """How many standard errors a gap must span to be settled four times in five, among so many."""
    return float(special.ndtri(1 - (1 - LEVEL) / 2 / comparisons) + special.ndtri(POWER))


def systematic_sample(propensities: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The positions drawn, each with its propensity. Their number is the propensities' sum."""
    order = rng.permutation(len(propensities))
    passed = np.floor(np.r_[0, propensities[order].cumsum()] + rng.random())
    return np.sort(order[np.diff(passed) > 0])
