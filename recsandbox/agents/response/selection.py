"""What the logger chose to show, and the correction for it.

The logger is the ranker that made the log. If it knew more than the features do, then the pairs
that it showed are better than others that look the same, and most so where such pairs are rare.
"""

from enum import StrEnum
from typing import NamedTuple

import numpy as np

from recsandbox.agents.response import regression
from recsandbox.agents.response.training_set import Examples
from recsandbox.data.impressions import Impressions

FEWEST_RANDOM = 100
POWER = 0.5
"""At 0 the weights would stand for uniform pairs, and at 1 for pairs of the kinds that were logged."""
RAREST = 0.05
"""A pair is outside the log's support if all but this share of the impressions were likelier to be shown."""
FAINT = 0.25
"""A change in the log of a pair's chance of being shown that is too small to matter."""


class Basis(StrEnum):
    """What the correction rests on."""

    RANDOM = "Every impression was drawn at random, so none is needed."
    PROPENSITIES = "The logged propensities."
    RANDOM_ROWS = "The rows that were drawn at random."
    ASSUMED = "The assumption hidden_selection."

    @classmethod
    def of(cls, rows: Impressions) -> "Basis":
        """The best that these impressions offer."""
        if rows.random.all():
            return cls.RANDOM
        if np.isnan(rows.propensity[~rows.random]).mean() < 0.1:
            return cls.PROPENSITIES
        return cls.RANDOM_ROWS if rows.random.sum() >= FEWEST_RANDOM else cls.ASSUMED


class Exposure(NamedTuple):
    """A model of the logger. A pair's exposure is the log of how much likelier than chance it is shown."""

    weights: np.ndarray
    """An intercept, and one for each feature."""
    median: np.ndarray
    mean_shortfall: np.ndarray
    floor: np.ndarray
    edge: np.ndarray
    """Of the logged pairs' exposure: the median, the mean shortfall from it, where support ends, and
    where next to none is left."""

    @classmethod
    def fit(cls, examples: Examples, shown: np.ndarray, uniform: np.ndarray) -> "Exposure":
        """Learn to tell the features of `shown` pairs from those of `uniform` ones."""
        own = examples.informed
        groups = examples.background.grouped(np.vstack([shown[own], uniform[own]]))
        groups = [each._replace(usual=0) for each in groups]
        weights = regression.logistic(groups, np.repeat([1.0, 0.0], own.sum())).weights
        exposure = shown @ weights[1:] + weights[0]
        edge, floor, median = np.quantile(exposure[own], [RAREST / 10, RAREST, 0.5])
        mean_shortfall = np.maximum(median - exposure[own], 0).mean()
        return cls(weights, median, mean_shortfall, *np.minimum([floor, edge], np.log(0.5)))

    def of(self, features: np.ndarray) -> np.ndarray:
        """The exposure of each row of features."""
        return features @ self.weights[1:] + self.weights[0]

    def rarity(self, exposure: np.ndarray) -> np.ndarray:
        """How far each exposure falls short of the logged pairs' median. Those average zero."""
        return np.maximum(self.median - exposure, 0) - self.mean_shortfall


def as_if_random(
    rows: Impressions, features: np.ndarray, exposure: np.ndarray, basis: Basis
) -> np.ndarray | None:
    """Weights under which what the logger knew of a row no longer counts, or None if there are none.

    They add up to their effective number of rows. Kinds of pair that are often shown keep part of
    their weight, since pages are full of them.
    """
    if basis is Basis.RANDOM_ROWS:
        return rows.random.astype(float)
    if basis is not Basis.PROPENSITIES:
        return None
    known = ~(rows.sampled | np.isnan(rows.propensity))
    inputs, logged = np.c_[np.ones(known.sum()), features[known]], np.log(rows.propensity[known])
    if (logged - inputs @ np.linalg.lstsq(inputs.T @ inputs, inputs.T @ logged)[0]).std() < FAINT:
        return np.ones(len(rows))  # the features hold all that the logger went by
    weights = np.where(rows.sampled, 0, np.nan_to_num(np.exp(POWER * exposure) / rows.propensity))
    weights = np.minimum(weights, weights.sum() / len(weights) ** 0.5)
    return np.where(rows.sampled, 1, weights * weights.sum() / (weights @ weights))


def visible_skill(odds: np.ndarray, exposure: np.ndarray) -> float:
    """The log-odds of watching that the logger visibly gains with each unit of exposure.

    The arguments hold means over logged pairs, the same with items shuffled among users, and
    uniform pairs. The assumption is that it gains as much again from what the features lack
    (Altonji, Elder and Taber 2005). A logger that shows everyone the same has no such knowledge,
    and nothing is left to hide where watching already rises one for one with exposure.
    """
    gained, spent = odds[0] - odds[1:], exposure[0] - exposure[1:]
    slope = float(np.clip((gained * spent / (spent**2 + FAINT**2)).min(), 0, 1))
    return slope * (1 - slope)
