"""The simulated metrics, per session, and the offline ones, per user."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from recsandbox.data.log import Log
from recsandbox.environments.recorder import FAILED

K = 20
OVER_TIME = {
    "total_likes": "liked items for each agent, over all days",
    "total_watches": "watched items for each agent, over all days",
    "total_value": "value of the watched items for each agent, over all days",
    "total_visits": "visits for each agent, over all days",
    "retention": "share of agents who visit within a week from the last day",
}
"""The metrics of a timeline."""
MEANINGS = OVER_TIME | {
    "n_like": "liked items in a session",
    "n_view": "watched items in a session",
    "p_view": "share of shown items that were watched",
    "p_like": "share of shown items that were liked",
    "n_exit": "last page seen",
    "s_sat": "exit interview score, 1 to 10",
    "mean_rating": "mean rating of watched items",
    f"recall@{K}": f"share of test items in the top {K} (offline)",
    f"ndcg@{K}": "recall that rewards higher ranks (offline)",
}
OFFLINE = (f"recall@{K}", f"ndcg@{K}")
NEED_RATINGS = ("total_likes", "n_like", "p_like", "mean_rating")


def simulated(sessions: pd.DataFrame, rated: bool) -> Mapping[str, pd.Series]:
    """Each simulated metric's value for each session. A failed session has NaN."""
    counts = ["pages", "satisfaction", "shown", "watched", "liked", "rating_sum"]
    did = sessions[counts].astype(float).mask(sessions["ended"] == FAILED, axis=0)
    values = {
        "n_like": did["liked"],
        "n_view": did["watched"],
        "p_view": did["watched"] / did["shown"],
        "p_like": did["liked"] / did["shown"],
        "n_exit": did["pages"],
        "s_sat": did["satisfaction"],
        "mean_rating": did["rating_sum"] / did["watched"],
    }
    return {name: value for name, value in values.items() if rated or name not in NEED_RATINGS}


def offline(users: np.ndarray, top: np.ndarray, truth: Log) -> Mapping[str, np.ndarray]:
    """Each offline metric's value for each user's `top` items; NaN for a user with nothing in `truth`."""
    hits = truth.find(users[:, None], top) >= 0
    wanted = truth.activity[users]
    discount = 1 / np.log2(np.arange(K) + 2)
    ideal = np.r_[np.nan, discount.cumsum()][np.minimum(wanted, K)]
    return {
        f"recall@{K}": hits.sum(axis=1) / np.where(wanted, wanted, np.nan),
        f"ndcg@{K}": hits @ discount / ideal,
    }
