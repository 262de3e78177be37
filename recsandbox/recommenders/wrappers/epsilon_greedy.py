"""Exploration: some slots are filled at random."""

import numpy as np

from recsandbox.recommenders.policy import Policy, Request, Slate
from recsandbox.recommenders.wrappers.base import PolicyWrapper
from recsandbox.support import draws


class Explore(PolicyWrapper):
    """Fills each slot at random with the given chance, so that every item has a propensity."""

    def __init__(self, inner: Policy, chance: float, seed: int) -> None:
        super().__init__(inner)
        self.chance, self.key, self.round = chance, draws.stream(seed, "explore"), 0
        self.capabilities = self.capabilities._replace(ranks_ahead=False, thread_safe=False)

    def start_round(self, number: int) -> None:
        """Note the round, which its draws depend on."""
        self.round = number
        super().start_round(number)

    def serve(self, request: Request) -> Slate:
        """The inner slate with random slots. Each propensity is conditional on the slots before it."""
        (ranked, _, words), rows = self.inner.serve(request), np.arange(len(request.users))
        items, propensity = np.full(ranked.shape, -1, np.int32), np.full(ranked.shape, np.nan)
        allowed = request.allowed_counts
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
        return Slate(items, propensity, words)

    def _at_random(self, request: Request, luck: np.ndarray) -> np.ndarray:
        items, waiting, attempt = np.empty(len(luck), np.int32), np.arange(len(luck)), 0
        pool = np.arange(self.log.shape[1])[
            slice(None) if request.available is None else request.available
        ]
        while len(waiting):
            items[waiting] = tried = pool[draws.mix(luck[waiting], attempt) % len(pool)]
            part = request.take(waiting)
            refused = part.bars(tried[:, None])[:, 0] | (part.exclude == tried[:, None]).any(axis=1)
            waiting, attempt = waiting[refused], attempt + 1
        return items
