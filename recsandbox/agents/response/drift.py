"""How far what a user has just watched moves their response to what they are shown."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from recsandbox.agents.response import regression
from recsandbox.agents.response.regression import Inputs
from recsandbox.agents.taste import features
from recsandbox.agents.taste.drift import CLEAR, Drift, order_matters
from recsandbox.agents.taste.network import layer
from recsandbox.data.history import History
from recsandbox.data.impressions import Impressions
from recsandbox.memory.records import Recent


class ResponseDrift(NamedTuple):
    """A shift in log-odds, from how an agent's recent watches differ from its user's usual ones."""

    drift: Drift
    usual: np.ndarray
    weights: np.ndarray

    @classmethod
    def fit(
        cls, history: History, rows: Impressions, odds: np.ndarray, seed: int
    ) -> "ResponseDrift | None":
        """What these impressions add to their `odds`, or None if recent watches clearly add nothing."""
        is_judged = (rows.user % 2 == 1) & ~np.isnan(rows.time)
        if not (is_judged.any() and order_matters(history)):
            return None
        rows, content = rows.take(is_judged), np.hstack(features.content(history.source))
        # Transitions from the other users, or they would hold the very watches to be predicted.
        others = Drift.fit(history.take(history.user % 2 == 0), content, seed)
        places, items = _places(history, rows), rows.item[:, None]
        recent, usual = (
            others.read(Recent.of(view(rows.user, places)), items)
            for view in (history.before, history.usual)
        )
        spread = np.maximum((recent - usual).std(axis=0), 1e-6)
        groups = [Inputs((recent - usual) / spread), Inputs(usual / spread)]
        found = regression.logistic(groups, rows.watched.astype(np.float32), odds[is_judged])
        weights, covariance = found.part(slice(1, 1 + len(spread)))
        if weights @ np.linalg.solve(covariance, weights) < len(weights) + CLEAR**2:
            return None
        everyone = history.usual(np.arange(history.source.shape[0]), history.starts[1:])
        head = np.append(weights / spread, 0)[:, None].astype(np.float32)
        return cls(Drift.fit(history, content, seed), everyone, head)

    def shift(self, users: np.ndarray, items: np.ndarray, recent: np.ndarray) -> np.ndarray:
        """For each item in each user's row of `items`, given their `recent` ones."""
        now, usual = (
            self.drift.read(Recent.of(each), items) for each in (recent, self.usual[users])
        )
        return layer(now - usual, self.weights, -np.inf)[:, 0]


def _places(history: History, rows: Impressions) -> np.ndarray:
    """For each impression, its user's first row of the history that is not earlier."""
    ranks = pd.factorize(np.r_[history.time, rows.time], sort=True)[0]
    keys = np.r_[history.user, rows.user].astype(np.int64) * len(ranks) + ranks
    return keys[: len(history)].searchsorted(keys[len(history) :])
