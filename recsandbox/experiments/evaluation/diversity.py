"""How narrow a round's lists are, for each agent and across all of them."""

import numpy as np
import pandas as pd
from scipy import sparse

from recsandbox.data.log import Log
from recsandbox.experiments.evaluation.estimates import Estimate

NARROWER = {
    "top genre's share": 1,
    "genres": -1,
    "coverage": -1,
    "exposure Gini": 1,
    "similarity": 1,
}
"""The direction in which each measure moves as a bubble tightens."""


def measure(shown: pd.DataFrame, log: Log) -> dict[str, Estimate]:
    """Genre spread, coverage, Gini and similarity of the impressions `shown`, by name."""
    _, first, rows = np.unique(shown["agent_id"], return_index=True, return_inverse=True)
    users, size = shown["user"].to_numpy()[first], log.shape[0]
    lists = sparse.csr_matrix(
        (np.ones(len(shown)), (rows, shown["item"])), (len(users), log.shape[1])
    )
    lengths, exposure = np.diff(lists.indptr), np.bincount(shown["item"], minlength=log.shape[1])
    found = {}
    if log.catalogue.genre_names:
        genres = lists @ log.catalogue.genres
        found["top genre's share"] = Estimate.of(genres.max(axis=1) / lengths, users, size)
        found["genres"] = Estimate.of((genres > 0).sum(axis=1), users, size)

    def of_everyone(value: float, per_exposure: np.ndarray) -> Estimate:
        """For a figure of the whole population, from how much one more exposure of each item moves it."""
        pulls = Estimate.of(lists @ per_exposure * len(users), users, size)
        return Estimate(np.array([value]), pulls.influence, pulls.present)

    items, total = len(exposure), exposure.sum()
    lead = (2 * pd.Series(exposure).rank().to_numpy() - items - 1) / items
    gini = lead @ exposure / total
    shared = (exposure - 1) / max(len(users) - 1, 1) / total
    return found | {
        "coverage": of_everyone((exposure > 0).mean(), (exposure == 1) / items),
        "exposure Gini": of_everyone(gini, (lead - gini) / total),
        "similarity": of_everyone(shared @ exposure, 2 * shared),
    }
