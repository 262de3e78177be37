"""The well-known items that an agent would most like to see, towards which its critiques point."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from recsandbox.agents.taste.network import layer
from recsandbox.data import topk
from recsandbox.data.critique import WANTED
from recsandbox.data.split import Knowledge
from recsandbox.support import draws

HEARD_OF, LANDMARKS, SAMPLED_USERS = 300, 32, 500

Odds = Callable[[np.ndarray], np.ndarray]
"""The log-odds that each of some people watches each of their row of items."""


class Favourites(NamedTuple):
    """Estimates an agent's odds on all well-known items from its odds on a few, the `landmarks`.

    Asking the taste model about every one would cost as much as twenty sessions.
    """

    items: np.ndarray
    landmarks: np.ndarray
    weights: np.ndarray
    """A linear map from the landmarks' odds to the items', whose last row is the bias."""
    consumed: sparse.csr_matrix
    """Users × `items`."""
    places: np.ndarray
    """Each item of the catalogue's place in `items`, or -1; and a last -1, for padding."""

    @classmethod
    def fit(
        cls, known: Knowledge, predict: Callable[[np.ndarray, np.ndarray], np.ndarray], seed: int
    ) -> "Favourites":
        """Learn from what `predict(users, items)` says of a sample of users."""
        items = np.argsort(-known.log.popularity, kind="stable")[:HEARD_OF].astype(np.int32)
        users = draws.generator(seed, "favourites").permutation(known.log.shape[0])[:SAMPLED_USERS]
        odds = predict(users.astype(np.int32), np.tile(items, (len(users), 1)))
        odds = odds.reshape(len(users), -1).astype(float)
        # Pivoting on the main axes picks the items that together say most about the others.
        axes = linalg.svd(odds - odds.mean(axis=0), full_matrices=False)[2][:LANDMARKS]
        picked = linalg.qr(axes, mode="r", pivoting=True)[1][:LANDMARKS]
        weights = linalg.lstsq(np.c_[odds[:, picked], np.ones(len(odds))], odds, cond=1e-5)[0]
        places = np.full(known.log.shape[1] + 1, -1, np.int32)
        places[items] = np.arange(len(items))
        weights = np.ascontiguousarray(weights, np.float32)
        return cls(items, items[picked], weights, known.consumed.matrix[:, items], places)

    def of(self, users: np.ndarray, odds: Odds, shown: np.ndarray) -> np.ndarray:
        """Each agent's likeliest items, without its user's own or its row of `shown`."""
        asked = odds(np.tile(self.landmarks, (len(users), 1))).reshape(len(users), -1)
        estimated = layer(np.ascontiguousarray(asked, np.float32), self.weights, -np.inf)
        best = topk.top_k(estimated, WANTED, self.consumed, users, self.places[shown])
        return np.where(best >= 0, self.items[best], -1)
