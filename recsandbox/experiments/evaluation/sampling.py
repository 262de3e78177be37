"""Drawing items for each user, to build tests and controls from."""

import numpy as np
import pandas as pd

from recsandbox.data.log import Log
from recsandbox.data.topk import packed
from recsandbox.support import draws


def own_items(log: Log, users: np.ndarray, most: int, seed: int) -> np.ndarray:
    """Users × at most `most` of their own items, picked at random and padded with -1."""
    return log.take(log.rank_within_user(by_time=False, seed=seed + 2) < most).padded(users)


def other_items(
    log: Log, users: np.ndarray, counts: np.ndarray, weights: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """For each user, `counts` distinct items that `log` does not give them, drawn by `weights`."""
    width = int(counts.max())
    drawn = rng.choice(len(weights), (len(users), 12 * width + 1), p=weights / weights.sum())
    repeated = pd.Series(
        (np.arange(len(users))[:, None] * len(weights) + drawn).ravel()
    ).duplicated()
    usable = (log.find(users[:, None], drawn) < 0) & ~repeated.to_numpy().reshape(drawn.shape)
    return packed(np.where(usable & (usable.cumsum(axis=1) <= counts[:, None]), drawn, -1))[
        :, :width
    ]


def as_many_as_watched(shown: pd.DataFrame, seed: int) -> np.ndarray:
    """A control for feedback: for each session as many shown items as were watched, picked blindly."""
    key, agents = draws.stream(seed, "control"), shown["agent_id"].to_numpy()
    session = draws.mix(draws.mix(key, agents), shown["round"].to_numpy())
    luck = draws.mix(draws.mix(session, shown["page"].to_numpy()), shown["slot"].to_numpy())
    place = pd.Series(luck).groupby(session).rank(method="first").to_numpy()
    return place <= shown["watched"].groupby(session).transform("sum").to_numpy()
