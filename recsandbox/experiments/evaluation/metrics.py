"""The simulated metrics, per session, and the offline ones, per user."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from recsandbox.data.log import Log
from recsandbox.environments.recorder import FAILED

K = 20
CONCENTRATION = "_gini"
"""How the name of a metric ends if lower is better."""


class Metric(NamedTuple):
    """A metric's plain name, and its definition."""

    label: str
    meaning: str


OVER_TIME = {
    "total_likes": Metric("likes per agent", "liked items for each agent, over all days"),
    "total_watches": Metric("watches per agent", "watched items for each agent, over all days"),
    "total_value": Metric(
        "value per agent", "value of the watched items for each agent, over all days"
    ),
    "total_visits": Metric("visits per agent", "visits for each agent, over all days"),
    "retention": Metric("retention", "share of agents who visit within a week from the last day"),
}
"""The metrics of a timeline."""
IN_A_SESSION = {"total_likes": "n_like", "total_watches": "n_view", "total_value": "value"}
"""What each total is in one visit."""
OF_LISTS = {
    "coverage": Metric("coverage", "share of the catalogue that was shown to anyone"),
    "novelty": Metric(
        "novelty",
        "how little known the shown items are: 1 more means half as many watchers in train",
    ),
    "diversity": Metric(
        "diversity", "how unlike in genres two shown items of one session are, from 0 to 1"
    ),
    "exposure_gini": Metric(
        "concentration",
        "Gini index of how often each item is shown: 0 if all alike, 1 if one has it all",
    ),
}
"""The metrics of what was shown."""
METRICS = OVER_TIME | OF_LISTS | {
    "n_like": Metric("likes per session", "watched items that the agent liked, in one visit"),
    "n_view": Metric("watches per session", "items that the agent watched, clicked or bought, in one visit"),
    "p_view": Metric("watch rate", "share of shown items that were watched"),
    "p_like": Metric("like rate", "share of shown items that were liked"),
    "n_exit": Metric("pages per session", "the last page that the agent saw"),
    "s_sat": Metric("satisfaction", "the score that the agent gave on leaving, 1 to 10"),
    "mean_rating": Metric("mean rating", "mean rating of watched items"),
    "value": Metric("value", "what the watched items are worth, by the data's prices or values"),
    f"recall@{K}": Metric("offline recall", f"share of a user's test items that are in the top {K}"),
    f"ndcg@{K}": Metric("offline NDCG", "recall that rewards higher ranks"),
}  # fmt: skip
OFFLINE = (f"recall@{K}", f"ndcg@{K}")
NEED_RATINGS = ("total_likes", "n_like", "p_like", "mean_rating")


def describe(name: str) -> Metric:
    """Any metric's label and meaning. Of a user's own, only the name is known."""
    if name in METRICS or not name.endswith(CONCENTRATION):
        return METRICS.get(name, Metric(name, ""))
    column = name.removesuffix(CONCENTRATION)
    return Metric(f"concentration by {column}", f"Gini index of how often each {column} is shown")


def labelled(name: str) -> str:
    """A metric for a sentence, as in "likes per session (n_like)"."""
    label = describe(name).label
    return name if label == name else f"{label} ({name})"


def direction(name: str) -> int:
    """1 if more of a metric is better, and -1 if less is."""
    return -1 if name.endswith(CONCENTRATION) else 1


def simulated(sessions: pd.DataFrame, rated: bool) -> Mapping[str, pd.Series]:
    """Each simulated metric's value for each session. A failed session has NaN."""
    counts = ["pages", "satisfaction", "shown", "watched", "liked", "rating_sum"]
    counts += ["value"] * ("value" in sessions)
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
    values |= {"value": did["value"]} if "value" in did else {}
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
