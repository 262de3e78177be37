"""Causal discovery by DirectLiNGAM, with each edge's stability under the bootstrap."""

import warnings

import numpy as np
import pandas as pd

from recsandbox.support import draws

WEAKEST_EDGE = 0.05


def discover(table: pd.DataFrame, imposed: bool, resamples: int, seed: int) -> pd.DataFrame:
    """A row for each ordered pair of columns. If `imposed`, effects may run only left to right."""
    rng, values = draws.generator(seed, "discovery"), table.to_numpy(dtype=float)
    weights = _weights(values, imposed)
    again = np.array([_weights(rng.choice(values, len(values)), imposed) for _ in range(resamples)])
    low, high = np.quantile(again, (0.025, 0.975), axis=0)
    stability = (np.abs(again) >= WEAKEST_EDGE).mean(axis=0)
    columns = {"value": weights, "low": low, "high": high, "stability": stability}
    pairs = pd.MultiIndex.from_product([table.columns] * 2, names=["cause", "effect"])
    edges = pd.DataFrame(
        {name: matrix.T.ravel() for name, matrix in columns.items()}, pairs
    ).reset_index()
    return edges[edges["cause"] != edges["effect"]]


def _weights(values: np.ndarray, imposed: bool) -> np.ndarray:
    """Effects × causes, on z-scores."""
    from causallearn.search.FCMBased.lingam import DirectLiNGAM

    size, spread = values.shape[1], values.std(axis=0)
    if not spread.all():
        return np.zeros((size, size))
    # In causal-learn, 1 at [i, j] says that j has a path to i.
    prior = np.tri(size, k=-1) - np.eye(size) if imposed else None
    with warnings.catch_warnings(action="ignore"):
        return (
            DirectLiNGAM(prior_knowledge=prior)
            .fit((values - values.mean(axis=0)) / spread)
            .adjacency_matrix_
        )
