"""Off-policy estimators: a policy's mean reward, from impressions that another policy logged."""

from typing import NamedTuple

import numpy as np

from recsandbox.experiments.evaluation.estimates import Estimate


class Feedback(NamedTuple):
    """Logged impressions, with what the policy under test would have done in their place."""

    user: np.ndarray
    users: int
    """How many user rows the log has."""
    reward: np.ndarray
    propensity: np.ndarray
    target: np.ndarray
    """The chance that the logger, and that the policy, shows this item. Each may be off by a factor."""

    @property
    def weight(self) -> np.ndarray:
        """The importance weights."""
        return self.target / self.propensity

    @property
    def effective_size(self) -> float:
        """How many unweighted impressions these are worth."""
        return float(self.weight.sum() ** 2 / max(self.weight @ self.weight, 1e-300))

    def mean(self, values: np.ndarray, weights: np.ndarray) -> Estimate:
        """A weighted mean over the impressions that the policy might show."""
        return Estimate.weighted(values, weights, self.user, self.users)


def replay(logged: Feedback) -> Estimate:
    """The mean reward where the logger showed what the policy would. It assumes a uniform logger."""
    return logged.mean(logged.reward, logged.target)


def snips(logged: Feedback) -> Estimate:
    """Self-normalised inverse propensity scoring."""
    return logged.mean(logged.reward, logged.weight)


def doubly_robust(logged: Feedback, predicted: np.ndarray, direct: Estimate) -> Estimate:
    """A model's `direct` estimate, plus SNIPS of its errors. `predicted` is its guess at each reward."""
    return direct + logged.mean(logged.reward - predicted, logged.weight)
