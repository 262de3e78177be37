"""Re-ranking for a spread of genres."""

import numpy as np

from recsandbox.recommenders.policy import Policy, Request, Slate
from recsandbox.recommenders.wrappers.base import PolicyWrapper
from recsandbox.support.errors import ConfigError

CANDIDATES = 100


class Diversify(PolicyWrapper):
    """Re-ranks greedily, trading rank against overlap with the genres picked so far."""

    def __init__(self, inner: Policy, weight: float) -> None:
        super().__init__(inner)
        if not inner.log.catalogue.genre_names:
            raise ConfigError(
                "`diversify` needs genres, and the items have none. Name an item table in "
                "data.items."
            )
        self.weight = weight
        genres = inner.log.catalogue.genres
        self.genres = genres / np.maximum(genres.sum(axis=1, keepdims=True), 1)

    def serve(self, request: Request) -> Slate:
        """The inner policy's best hundred items, picked from one at a time."""
        longer = request._replace(k=max(CANDIDATES, request.k), may_run_out=True)
        pool, _, words = self.inner.serve(longer)
        merit = np.where(pool >= 0, np.linspace(1 - self.weight, 0, pool.shape[1]), -np.inf)
        genres, rows = self.genres[pool], np.arange(len(pool))
        overlap, best = np.zeros(pool.shape), np.empty((len(pool), request.k), np.int32)
        for place in range(request.k):
            pick = np.argmax(merit - self.weight * 4 * overlap / max(place, 1), axis=1)
            best[:, place] = np.where(merit[rows, pick] > -np.inf, pool[rows, pick], -1)
            merit[rows, pick] = -np.inf
            overlap += np.einsum("rcg,rg->rc", genres, genres[rows, pick])
        return Slate(best, words=words)
