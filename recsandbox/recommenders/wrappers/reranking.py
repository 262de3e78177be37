"""Re-ranking for a spread of genres."""

import numpy as np

from recsandbox.recommenders.policy import Policy, Request, Slate
from recsandbox.recommenders.wrappers.base import PolicyWrapper
from recsandbox.support.errors import ConfigError
from recsandbox.support.jit import kernel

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
        shares = genres / np.maximum(genres.sum(axis=1, keepdims=True), 1)
        self.genres = np.ascontiguousarray(shares.T, float)

    def serve(self, request: Request) -> Slate:
        """Items picked one at a time, each from the inner policy's best hundred that are left."""
        longer = request._replace(k=max(CANDIDATES, request.k), may_run_out=True)
        pool, _, words = self.inner.serve(longer)
        return Slate(_pick(pool, request.k, self.genres, self.weight), words=words)


@kernel
def _pick(pool: np.ndarray, k: int, genres: np.ndarray, weight: float) -> np.ndarray:
    best, picked = np.full((len(pool), k), -1, np.int32), np.empty(len(genres))
    items, merit, overlap = (
        np.empty(CANDIDATES, np.int32),
        np.empty(CANDIDATES),
        np.empty(CANDIDATES),
    )
    for row in range(len(pool)):
        picked[:], count, rank = 0, 0, 0
        for place in range(k):
            while count < CANDIDATES and rank < pool.shape[1] and pool[row, rank] >= 0:
                items[count], overlap[count] = pool[row, rank], 0
                merit[count] = -(1 - weight) * rank / (CANDIDATES - 1)
                for genre in range(len(genres) if place else 0):
                    overlap[count] += picked[genre] * genres[genre, items[count]]
                count, rank = count + 1, rank + 1
            if not count:
                break
            pick, most, cost = 0, -np.inf, 4 * weight / max(place, 1)
            for at in range(count):
                if merit[at] - cost * overlap[at] > most:
                    pick, most = at, merit[at] - cost * overlap[at]
            best[row, place], count = items[pick], count - 1
            for at in range(pick, count):
                items[at], merit[at], overlap[at] = items[at + 1], merit[at + 1], overlap[at + 1]
            for genre in range(len(genres)):
                share = genres[genre, best[row, place]]
                picked[genre] += share
                for at in range(count if share else 0):
                    overlap[at] += share * genres[genre, items[at]]
    return best
