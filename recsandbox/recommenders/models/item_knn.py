"""Item-item recommendation: items that the same people chose."""

import warnings
from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
from implicit.nearest_neighbours import CosineRecommender
from pydantic import Field

from recsandbox.data.log import Log
from recsandbox.recommenders.models.base import ModelOptions

MOST_ROWS = 2000
"""Similarities rest on each user's latest rows. A crawler's would cost their square, and say little."""


class ItemKNN:
    """The `itemknn` recommender, by cosine similarity."""

    class Options(ModelOptions):
        neighbours: Annotated[int, Field(ge=1, le=2000)] = 100
        """How many similar items each item keeps."""

    def __init__(self, **options: Any) -> None:
        self.options = self.Options.parse(options)

    def fit(self, log: Log) -> None:
        """Find each item's nearest neighbours."""
        log = self.options.training_rows(log)
        later = log.activity[log.user] - log.rank_within_user(by_time=log.has_times)
        latest = log.take(later <= MOST_ROWS)
        model = CosineRecommender(K=self.options.neighbours + 1)  # an item is its own nearest
        with warnings.catch_warnings(action="ignore"):  # implicit remarks on its own conversions
            model.fit(latest.matrix.astype(float), show_progress=False)
        self.similarity = model.similarity.astype(np.float32)
        self.histories, self.user_ids = log.weighted(log.recency_weights(5)), log.user_ids
        self.tie_breaker = (1e-6 * log.popularity / log.popularity.max()).astype(np.float32)

    def score(self, user_ids: Sequence[Any]) -> np.ndarray:
        """Users × items: each item's summed similarity to the user's history."""
        histories = self.histories[self.user_ids.get_indexer(user_ids)]
        return (histories @ self.similarity).toarray() + self.tie_breaker
