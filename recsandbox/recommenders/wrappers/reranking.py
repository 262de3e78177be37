"""Two remedies for a filter bubble, which go around any recommender."""

import numpy as np

from recsandbox.recommenders.policy import Policy, Request
from recsandbox.recommenders.wrappers.base import PolicyWrapper
from recsandbox.support import draws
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

    def rank(self, request: Request, may_run_out: bool = False) -> np.ndarray:
        pool = self.inner.rank(request._replace(k=max(CANDIDATES, request.k)), may_run_out=True)
        merit = np.where(pool >= 0, np.linspace(1 - self.weight, 0, pool.shape[1]), -np.inf)
        genres, rows = self.genres[pool], np.arange(len(pool))
        overlap, best = np.zeros(pool.shape), np.empty((len(pool), request.k), np.int32)
        for place in range(request.k):
            pick = np.argmax(merit - self.weight * 4 * overlap / max(place, 1), axis=1)
            best[:, place] = np.where(merit[rows, pick] > -np.inf, pool[rows, pick], -1)
            merit[rows, pick] = -np.inf
            overlap += np.einsum("rcg,rg->rc", genres, genres[rows, pick])
        return best


class Explore(PolicyWrapper):
    """Fills each slot at random with the given chance, so that every item has a propensity."""

    def __init__(self, inner: Policy, chance: float, seed: int) -> None:
        super().__init__(inner)
        self.chance, self.key, self.round = chance, draws.stream(seed, "explore"), 0
        self.static = False

    def start_round(self, number: int) -> None:
        self.round = number
        super().start_round(number)

    def rank(self, request: Request, may_run_out: bool = False) -> np.ndarray:
        return self.serve(request, may_run_out)[0]

    def serve(self, request: Request, may_run_out: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """Each slot's propensity is conditional on the slots before it."""
        ranked, rows = self.inner.rank(request, may_run_out), np.arange(len(request.users))
        items, propensity = np.full(ranked.shape, -1, np.int32), np.full(ranked.shape, np.nan)
        allowed = self.allowed_counts(request)
        luck = draws.mix(draws.mix(draws.mix(self.key, request.users), request.agents), self.round)
        for slot in range(request.k):
            left = allowed - slot
            slot_luck = draws.mix(luck, left)
            greedy = ranked[rows, np.argmax(ranked >= 0, axis=1)]
            chance = np.where(greedy >= 0, self.chance, 1)
            explores = (draws.uniform(slot_luck, -1) < chance) & (left > 0)
            taken = np.hstack([request.exclude, items])
            items[:, slot] = greedy
            items[explores, slot] = self._at_random(
                request._replace(exclude=taken).take(explores), slot_luck[explores]
            )
            propensity[:, slot] = chance / np.maximum(left, 1) + (1 - chance) * (
                items[:, slot] == greedy
            )
            ranked = np.where(ranked == items[:, [slot]], -1, ranked)
        return items, propensity

    def _at_random(self, request: Request, luck: np.ndarray) -> np.ndarray:
        users, taken = request.users, request.exclude
        items, waiting, attempt = np.empty(len(users), np.int32), np.arange(len(users)), 0
        while len(waiting):
            items[waiting] = tried = draws.mix(luck[waiting], attempt) % self.log.shape[1]
            refused = (request.consumed.find(users[waiting], tried) >= 0) | (
                taken[waiting] == tried[:, None]
            ).any(axis=1)
            waiting, attempt = waiting[refused], attempt + 1
        return items
