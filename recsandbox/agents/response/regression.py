"""Bayesian logistic regression, and shrunken offsets. Every prior's width is estimated from the data."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import linalg, special

ROUNDS, DRAWS = 12, 400
USUAL_VARIANCE = 0.1
"""Of a weight, in log-odds, before the data has spoken. It counts as one observed weight."""


class Posterior(NamedTuple):
    """The likeliest weights, and their covariance by Laplace's approximation."""

    weights: np.ndarray
    covariance: np.ndarray

    def part(self, which: slice) -> "Posterior":
        """That of some of the weights."""
        return Posterior(self.weights[which], self.covariance[which, which])

    def draws(self, rng: np.random.Generator) -> np.ndarray:
        """The likeliest weights, and then `DRAWS` more rows of plausible ones."""
        drawn = rng.multivariate_normal(self.weights, self.covariance, DRAWS, method="cholesky")
        return np.vstack([self.weights, drawn])


class Inputs(NamedTuple):
    """Some columns of a regression. Their weights share a normal prior."""

    values: np.ndarray
    usual: float = 0
    """The middle of the prior."""


def logistic(
    groups: Sequence[Inputs],
    outcome: np.ndarray,
    offset: np.ndarray | float = 0,
    counts: np.ndarray | float = 1,
) -> Posterior:
    """Fit the log-odds of `outcome`. The weights are an intercept, and then one for each column.

    `offset` is added to each row's log-odds, and `counts` says how many rows each stands for.
    The width of each prior follows MacKay's rule. Library solvers take one fixed penalty, and give
    no covariance.
    """
    groups = [Inputs(np.ones((len(outcome), 1))), *groups]
    group = np.repeat(np.arange(len(groups)), [each.values.shape[1] for each in groups])
    usual = np.array([each.usual for each in groups], float)[group]
    centred = np.hstack([each.values for each in groups], dtype=np.float32)
    mean = centred.mean(axis=0, dtype=float) * (group > 0)
    centred -= mean
    weights, precision = usual.copy(), np.where(group > 0, 1 / USUAL_VARIANCE, 0.01)
    weights[0] = special.logit((outcome.sum() + 0.5) / (len(outcome) + 1)) - np.mean(offset)

    def cost(weights: np.ndarray) -> float:
        odds = (centred @ weights.astype(np.float32)).astype(float) + offset
        return (counts * (np.logaddexp(0, odds) - odds * outcome)).sum() + precision @ (
            weights - usual
        ) ** 2 / 2

    for _ in range(ROUNDS):
        chance = special.expit(centred @ weights.astype(np.float32) + offset, dtype=np.float32)
        rooted = centred * np.sqrt(counts * chance * (1 - chance), dtype=np.float32)[:, None]
        curvature = (rooted.T @ rooted).astype(float)
        # The ridge is far below what the data can tell, and far above float32's rounding.
        covariance = linalg.inv(curvature + np.diag(precision + 1e-5 * np.diag(curvature)))
        step = covariance @ (
            centred.T @ (counts * (outcome - chance)).astype(np.float32)
            - precision * (weights - usual)
        )
        now, settled = cost(weights), np.abs(step).max() < 2e-3
        while cost(weights + step) > now and np.abs(step).max() > 1e-4:
            step /= 2
        weights += step
        if settled:
            break
        learned = np.bincount(group, 1 - precision * np.diag(covariance))
        precision[1:] = (
            (learned + 1) / (np.bincount(group, (weights - usual) ** 2) + USUAL_VARIANCE)
        )[group[1:]]
    uncentre = np.eye(len(weights))
    uncentre[0] -= mean
    return Posterior(uncentre @ weights, uncentre @ (covariance + covariance.T) / 2 @ uncentre.T)


def one_hot(codes: np.ndarray, levels: int) -> np.ndarray:
    """Rows × `levels`: 1 in the column of each row's code, if it has one."""
    return (codes[:, None] == np.arange(levels)).astype(np.float32)


def offsets(
    groups: np.ndarray, size: int, residual: np.ndarray, information: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each group's shift in log-odds, its own standard error, and its part in one that all share.

    The shared error is that of how much groups differ: a thin log cannot rule out that they do not.
    `residual` is each row's outcome less its chance p, and `information` is p × (1 - p).
    """
    total, weight = np.bincount(groups, residual, size), np.bincount(groups, information, size)
    variances = np.geomspace(1e-3, 4, 25)
    step = 1 + len(total) // 50_000
    precisions = weight[::step] + 1 / variances[:, None]
    evidence = (total[::step] ** 2 / precisions - np.log(precisions * variances[:, None])).sum(
        axis=1
    ) / 2
    # The mean and not the likeliest, which thin data often puts at zero: "every item is alike".
    chances = special.softmax(evidence + 0.5 * np.log(variances) - variances)
    variance = chances @ variances
    precision, doubt = weight + 1 / variance, np.sqrt(chances @ (variances / variance - 1) ** 2)
    return total / precision, precision**-0.5, total / precision**2 / variance * doubt
