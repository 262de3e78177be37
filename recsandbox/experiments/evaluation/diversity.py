"""How narrow lists are, for each agent and across all of them."""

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
    own = (np.ones(len(users)), (users, np.arange(len(users))))
    by_user, present = (
        sparse.csr_matrix(own, (size, len(users))) @ lists,
        np.bincount(users, minlength=size) > 0,
    )
    shared = (exposure - 1) / max(len(users) - 1, 1) / exposure.sum()
    return found | {
        "coverage": coverage(by_user, present),
        "exposure Gini": gini(by_user, present),
        "similarity": _of_everyone(shared @ exposure, by_user @ (2 * shared), present),
    }


def coverage(shown: sparse.spmatrix, present: np.ndarray) -> Estimate:
    """The share of items that were shown, from users × items counts. `present` marks the users who came."""
    audience = shown.getnnz(axis=0)
    return _of_everyone(
        (audience > 0).mean(), shown.sign() @ ((audience == 1) / len(audience)), present
    )


def gini(shown: sparse.spmatrix, present: np.ndarray) -> Estimate:
    """The Gini index of the columns' totals, from the same counts."""
    exposure = np.asarray(shown.sum(axis=0)).ravel()
    items, total = len(exposure), exposure.sum() or np.nan
    lead = (2 * pd.Series(exposure).rank().to_numpy() - items - 1) / items
    value = lead @ exposure / total
    return _of_everyone(value, shown @ ((lead - value) / total), present)


def within_lists(lists: sparse.csr_matrix, vectors: sparse.csr_matrix) -> np.ndarray:
    """For each list, one less the mean cosine of its items' unit `vectors`. NaN if under two have one."""
    sums, counts = lists @ vectors, lists @ (1.0 * (vectors.getnnz(axis=1) > 0))
    alike = np.asarray(sums.power(2).sum(axis=1)).ravel() - counts
    return np.clip(1 - alike / np.where(counts > 1, counts * (counts - 1), np.nan), 0, 1)


def _of_everyone(value: float, pulls: np.ndarray, present: np.ndarray) -> Estimate:
    """A figure of the whole population, from how much each user moves it."""
    influence = np.where(present, pulls - pulls.sum() / max(present.sum(), 1), 0)
    return Estimate(np.array([value]), influence[None], present)
