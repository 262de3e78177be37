"""Recommenders that learn nothing about a user."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from pydantic import PositiveInt

from recsandbox.data.log import Log
from recsandbox.recommenders.models.base import ModelOptions
from recsandbox.support import draws

_NOISE = 1 << 20


class Random:
    """Every item is as likely as any other."""

    uniform = True

    def __init__(self, seed: int = 0) -> None:
        self.seed = seed

    def fit(self, log: Log) -> None:
        """Draw the noise that scores are read from."""
        # Each user reads their own window of one long strip of noise, far faster than drawing it.
        self.noise = draws.generator(self.seed, "random").random(_NOISE + log.shape[1], np.float32)
        self.starts = (
            draws.mix(draws.stream(self.seed, "random"), draws.id_keys(log.user_ids)) % _NOISE
        )
        self.user_ids, self.width = log.user_ids, log.shape[1]

    def score(self, user_ids: Sequence[Any]) -> np.ndarray:
        """Users × items: uniform noise, always the same for a user."""
        windows = sliding_window_view(self.noise, self.width)
        return windows[self.starts[self.user_ids.get_indexer(user_ids)]]


class Popular:
    """The most chosen items first."""

    class Options(ModelOptions):
        head: PositiveInt | None = None
        """Draw at random from this many of the most chosen items, as Agent4Rec's Pop does."""

    def __init__(self, seed: int = 0, **options: Any) -> None:
        self.options, self.shuffle = self.Options.parse(options), Random(seed)
        self.head = self.options.head

    def fit(self, log: Log) -> None:
        """Count each item's rows."""
        self.counts = self.options.training_rows(log).popularity.astype(np.float32)
        if self.head:
            self.shuffle.fit(log)
            self.counts[np.argsort(-self.counts, kind="stable")[: self.head]] = np.inf

    def score(self, user_ids: Sequence[Any]) -> np.ndarray:
        """Users × items: the counts, or noise for the `head`."""
        if self.head:
            tail = -1 / (1 + self.counts)
            return np.where(np.isinf(self.counts), self.shuffle.score(user_ids), tail)
        return np.broadcast_to(self.counts, (len(user_ids), len(self.counts)))
