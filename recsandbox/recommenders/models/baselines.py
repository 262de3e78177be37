"""Recommenders that need no training."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from pydantic import PositiveInt

from recsandbox.data.history import daily_watches
from recsandbox.data.log import Log
from recsandbox.recommenders.models.base import ModelOptions
from recsandbox.support import draws
from recsandbox.support.errors import DataError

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


class BuyAgain:
    """Each user's own items, the most often chosen first, and then the popular ones."""

    def fit(self, log: Log) -> None:
        """Count the days on which each user chose each item."""
        if not log.repeats:
            raise DataError(
                "the log has few repeats, so pages leave out what was consumed. Set data.repeats to true."
            )
        watches = daily_watches(log)
        counts = np.bincount(log.find(watches.user, watches.item), minlength=len(log))
        self.counts, self.user_ids = log.weighted(counts.astype(np.float32)), log.user_ids
        self.tie_breaker = (log.popularity / (log.popularity.max() + 1)).astype(np.float32)

    def score(self, user_ids: Sequence[Any]) -> np.ndarray:
        """Users × items: the counts."""
        return self.counts[self.user_ids.get_indexer(user_ids)].toarray() + self.tie_breaker
