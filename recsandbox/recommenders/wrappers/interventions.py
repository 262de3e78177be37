"""Wrappers that change one thing about a policy's pages, to measure its effect."""

import numpy as np

from recsandbox.recommenders.policy import Policy, Request, Slate
from recsandbox.recommenders.wrappers.base import PolicyWrapper
from recsandbox.support import draws


class Shuffled(PolicyWrapper):
    """The same pages, with their slots in a random order."""

    def __init__(self, inner: Policy, page_size: int, seed: int) -> None:
        super().__init__(inner)
        self.page_size, self.key = page_size, draws.stream(seed, "shuffle")

    def serve(self, request: Request) -> Slate:
        """The inner slate, shuffled within each page."""
        items, _, words = self.inner.serve(request)
        luck = draws.uniform(draws.mix(self.key, request.agents)[:, None], items)
        places = np.arange(request.k) // self.page_size + luck / 2 + (items < 0) / 2
        return Slate(np.take_along_axis(items, np.argsort(places, axis=1), axis=1), words=words)


class PinItem(PolicyWrapper):
    """Puts one item of `pool` first in each session, unless the user has it already."""

    def __init__(self, inner: Policy, pool: np.ndarray, seed: int) -> None:
        super().__init__(inner)
        self.pool, self.seed = pool, seed

    @staticmethod
    def item_for(pool: np.ndarray, seed: int, agents: np.ndarray) -> np.ndarray:
        """The item of `pool` that each agent is dealt."""
        return pool[draws.mix(draws.stream(seed, "promote"), agents) % len(pool)].astype(np.int32)

    def serve(self, request: Request) -> Slate:
        """The pinned item, and then the inner slate without it."""
        item = self.item_for(self.pool, self.seed, request.agents)[:, None]
        fresh = ~request.bars(item)
        fresh &= (request.exclude != item).all(axis=1, keepdims=True)
        rest, _, words = self.inner.serve(
            request._replace(exclude=np.hstack([request.exclude, item]))
        )
        return Slate(np.where(fresh, np.hstack([item, rest[:, :-1]]), rest), words=words)
