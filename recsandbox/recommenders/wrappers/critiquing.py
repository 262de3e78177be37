"""Any recommender, made to obey critiques by re-ranking its best few hundred items."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from recsandbox.data import topk
from recsandbox.data.catalogue import Catalogue
from recsandbox.data.critique import Critique
from recsandbox.recommenders.policy import Day, Policy, Request, Slate
from recsandbox.recommenders.wrappers.base import PolicyWrapper
from recsandbox.support.errors import ConfigError
from recsandbox.support.jit import kernel

POOL = 400
WEIGHT, FADING = 0.6, 0.7
"""How much a critique counts, and how much of that is left after the next."""


class Wishes:
    """Turns critiques into weights on a catalogue's genres and on newness, and those into merits."""

    def __init__(self, catalogue: Catalogue, strength: float) -> None:
        if not catalogue.genre_names and np.isnan(catalogue.years).all():
            raise ConfigError(
                "Critiques are about genres and years, and the items have neither. Name an item "
                "table in data.items."
            )
        years = pd.Series(catalogue.years)
        newness = np.clip(((years - years.dropna().median()) / 15).fillna(0), -1, 1)
        self.attributes = np.ascontiguousarray(
            strength * np.c_[catalogue.genres, newness].T, np.float32
        )
        self.column = {name: at for at, name in enumerate(catalogue.genre_names)}

    def of(self, said: Sequence[Sequence[Critique]]) -> np.ndarray:
        """A row of weights for each person's critiques, which are oldest first."""
        distinct: dict[Sequence[Critique], int] = {}
        rows = [distinct.setdefault(critiques, len(distinct)) for critiques in said]
        weights = np.zeros((len(distinct), len(self.attributes)), np.float32)
        for row, critiques in zip(weights, distinct, strict=True):
            for critique in critiques:
                row *= FADING
                for genre, way in ((critique.more, 1), (critique.less, -1)):
                    if genre in self.column:
                        row[self.column[genre]] += way * WEIGHT
                row[-1] += {"newer": WEIGHT, "older": -WEIGHT, None: 0}[critique.era]
        return weights[rows]

    def merits(self, pools: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The merit of each item in each ranked pool under its row of `weights`; -inf for padding."""
        by_rank = -np.log(np.arange(pools.shape[1], dtype=np.float32) + 10)
        return _merits(pools, by_rank, weights, self.attributes)


class Listen(PolicyWrapper):
    """Re-ranks an agent's pages by its critiques of that day, with some `strength`."""

    def __init__(self, inner: Policy, strength: float) -> None:
        super().__init__(inner)
        self.wishes = Wishes(inner.log.catalogue, strength)
        self.capabilities = self.capabilities._replace(listens=True)
        self._said: dict[int, tuple[Critique, ...]] = {}

    def start_day(self, day: Day) -> None:
        """Forget the last session's critiques."""
        self._said = {}
        super().start_day(day)

    def add_critiques(self, agents: np.ndarray, critiques: Sequence[Critique]) -> None:
        """Keep each critique for its agent's next request."""
        for agent, critique in zip(agents.tolist(), critiques, strict=True):
            self._said[agent] = (*self._said.get(agent, ()), critique)

    def serve(self, request: Request) -> Slate:
        """The inner slate for agents that have said nothing, and a re-ranked one for the others."""
        said = [self._said.get(agent, ()) for agent in request.agents.tolist()]
        spoke = np.fromiter(map(bool, said), bool)
        items = np.empty((len(said), request.k), np.int32)
        if not spoke.all():
            items[~spoke] = self.inner.serve(request.take(~spoke)).items
        if spoke.any():
            longer = request.take(spoke)._replace(k=max(POOL, request.k), may_run_out=True)
            pools = self.inner.serve(longer).items
            merits = self.wishes.merits(pools, self.wishes.of(list(filter(None, said))))
            best = topk.top_k(merits, request.k)
            items[spoke] = np.where(best >= 0, np.take_along_axis(pools, best, axis=1), -1)
        return Slate(items)


@kernel
def _merits(
    pools: np.ndarray, by_rank: np.ndarray, weights: np.ndarray, attributes: np.ndarray
) -> np.ndarray:
    merits = np.empty(pools.shape, np.float32)
    for row in range(len(pools)):
        for rank in range(pools.shape[1]):
            merits[row, rank] = by_rank[rank] if pools[row, rank] >= 0 else -np.inf
        for attribute, weight in enumerate(weights[row]):
            for rank in range(pools.shape[1] if weight else 0):
                merits[row, rank] += weight * attributes[attribute, pools[row, rank]]
    return merits
