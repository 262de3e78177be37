"""Recommendation from the order of a history, and of the session so far."""

import math
from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from recsandbox.data.history import History, continued
from recsandbox.data.log import Log
from recsandbox.data.transitions import WEIGHTS, Transitions, summed
from recsandbox.recommenders.models.base import ModelOptions, on_grid
from recsandbox.support.jit import kernel
from recsandbox.support.storage import Arrays, cached_arrays, code_digest, digest

KEPT = {"short": 1 / 4, "long": 5 / 8}
"""The share of `dim` that each view scores with. The rest would double the time, for 1% of accuracy."""


class Sequential:
    """The `sequential` recommender. An item must follow both the last few watches and the last few dozen."""

    class Options(ModelOptions):
        dim: Annotated[int, Field(ge=1, le=2048)] = 512
        """The length of each item's vectors."""
        frozen: bool = False
        """Ignore what agents watch, until it is retrained."""

    def __init__(self, seed: int = 0, **options: Any) -> None:
        self.seed, self.options = seed, self.Options.parse(options)

    def fit(self, log: Log) -> None:
        """Learn what follows what, or take it from the cache."""
        log = self.options.training_rows(log)
        history, dim = History.of(log), self.options.dim
        key = digest(
            "sequential", dim, self.seed, log.digest, code_digest("recommenders", "data", "support")
        )

        def learn() -> Arrays:
            whole = Transitions.fit(history, dim, self.seed)
            return {
                name: whole.reduced(view, math.ceil(share * dim), history)
                for view, (name, share) in enumerate(KEPT.items())
            }

        self.views = [
            (inputs, on_grid(outputs, axis=None).T.copy())
            for inputs, outputs in map(cached_arrays(key, learn).__getitem__, KEPT)
        ]
        self.latest, self.user_ids = history.latest(), log.user_ids
        # No view can rule an item out, and where neither says anything, popularity decides.
        self.floor = (2 + 0.01 * log.popularity / max(log.popularity.max(), 1)).astype(
            np.float32
        ) / log.shape[1]

    def score(self, user_ids: Sequence[Any], recent: np.ndarray | None = None) -> np.ndarray:
        """Users × items: a product of the two views' chances that the item comes next."""
        latest = self.latest[self.user_ids.get_indexer(user_ids)]
        if recent is not None and not self.options.frozen:
            latest = continued(recent, latest)
        short, long = (
            on_grid(summed(inputs, latest, weights), axis=1) @ outputs
            for weights, (inputs, outputs) in zip(WEIGHTS, self.views, strict=True)
        )
        return _combined(short, long, self.floor)


@kernel
def _combined(short: np.ndarray, long: np.ndarray, floor: np.ndarray) -> np.ndarray:
    for row in range(len(short)):
        for item in range(len(floor)):
            lasting = max(long[row, item], np.float32(0)) + floor[item]
            short[row, item] = (max(short[row, item], np.float32(0)) + floor[item]) * lasting**2
    return short
