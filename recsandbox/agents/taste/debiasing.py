"""Correcting ratings for self-selection, from a small sample of randomly assigned items.

People rate what they chose, and they choose what they expect to like. So a model of the log alone
is too kind to items that nobody picked.
"""

import numpy as np
from scipy import optimize, special

from recsandbox.agents.taste.network import Network


def corrected(rate: Network, logits: np.ndarray, levels: np.ndarray) -> Network:
    """Refit the last layer's sharpness, and a shift for each level, to the ratings' `levels`."""
    count = logits.shape[1]
    ramp = np.linspace(-1, 1, count)

    def shifts(weights: np.ndarray) -> np.ndarray:
        return weights[1] * ramp + weights[2:]

    def loss(weights: np.ndarray) -> float:
        chances = special.log_softmax((1 + weights[0]) * logits + shifts(weights), axis=1)
        # A tilt towards low ratings is expected. A small sample cannot support much more.
        prior = 10 * weights[0] ** 2 + 0.5 * weights[1] ** 2 + 10 * weights[2:] @ weights[2:]
        return float(prior - chances[np.arange(len(levels)), levels].sum())

    best = optimize.minimize(loss, np.zeros(count + 2)).x
    last = (1 + best[0]) * rate.third
    last[-1] += shifts(best)
    return rate._replace(third=last.astype(np.float32))
