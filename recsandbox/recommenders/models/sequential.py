"""Recommendation from the order of a history, and of the session so far."""

from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from recsandbox.data import topk
from recsandbox.data.history import History, continued
from recsandbox.data.log import Log
from recsandbox.data.transitions import WEIGHTS, Transitions, summed
from recsandbox.recommenders.models.base import ModelOptions, on_grid
from recsandbox.support.jit import inline, kernel
from recsandbox.support.storage import Arrays, cached_arrays, code_digest, digest

ROUGH_RANKS, CANDIDATES = (64, 128), 100
"""Every item is scored at these lower ranks of the two views, and the best in full. That nearly
halves the time, for about 1% of accuracy."""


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
            rough = (whole.reduced(view, rank, history) for view, rank in enumerate(ROUGH_RANKS))
            return whole._asdict() | dict(zip(("short", "long"), rough, strict=True))

        found = cached_arrays(key, learn)
        self.inputs, self.outputs, self.consumed = (
            found["inputs"],
            found["outputs"],
            log.consumed.matrix,
        )
        self.rough = [
            (inputs, on_grid(outputs, axis=None).T.copy())
            for inputs, outputs in (found["short"], found["long"])
        ]
        self.latest, self.user_ids = history.latest(), log.user_ids
        # No view can rule an item out, and where neither says anything, popularity decides.
        self.floor = (2 + 0.01 * log.popularity / max(log.popularity.max(), 1)).astype(
            np.float32
        ) / log.shape[1]

    def score(self, user_ids: Sequence[Any], recent: np.ndarray | None = None) -> np.ndarray:
        """Users × items: a product of the two views' chances that the item comes next."""
        latest = self.latest[users := self.user_ids.get_indexer(user_ids)]
        if recent is not None and not self.options.frozen:
            latest = continued(recent, latest)
        short, long = (
            on_grid(summed(inputs, latest, weights), axis=1) @ outputs
            for weights, (inputs, outputs) in zip(WEIGHTS, self.rough, strict=True)
        )
        scores = _combined(short, long, self.floor)
        best = topk.top_k(scores, CANDIDATES, self.consumed, users)
        short, long = (summed(self.inputs, latest, weights) for weights in WEIGHTS)
        _rescore(scores, best, short, long, self.outputs, self.floor)
        return scores


@inline
def _score(short: Any, long: Any, floor: Any) -> Any:
    """A root of short × long², whose order is the same. A heavy tail would slow the sorting."""
    near, far = max(short, np.float32(0)) + floor, max(long, np.float32(0)) + floor
    return np.sqrt(np.sqrt(near) * far)


@kernel
def _combined(short: np.ndarray, long: np.ndarray, floor: np.ndarray) -> np.ndarray:
    for row in range(len(short)):
        for item in range(len(floor)):
            short[row, item] = _score(short[row, item], long[row, item], floor[item])
    return short


@kernel
def _rescore(
    scores: np.ndarray,
    items: np.ndarray,
    short: np.ndarray,
    long: np.ndarray,
    outputs: np.ndarray,
    floor: np.ndarray,
) -> None:
    for row in range(len(items)):
        for item in items[row]:
            if item < 0:
                break
            near = far = np.float32(0)
            for at in range(outputs.shape[2]):
                near += short[row, at] * outputs[0, item, at]
                far += long[row, at] * outputs[1, item, at]
            scores[row, item] = _score(near, far, floor[item])
