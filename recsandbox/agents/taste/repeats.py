"""Features of a user's own earlier watches of an item, for a log in which people repeat themselves."""

from typing import NamedTuple

import numpy as np

from recsandbox.data.history import History
from recsandbox.data.log import Log, mean_by


class Repeats(NamedTuple):
    """The features of each known pair, of each user and of each item."""

    pairs: np.ndarray
    """One number for each pair, ascending, and a last one that is no pair's."""
    of_pairs: np.ndarray
    of_users: np.ndarray
    of_items: np.ndarray

    @classmethod
    def fit(cls, history: History, log: Log, ago: np.ndarray) -> "Repeats":
        """Count each pair of `log` in its `history`, whose rows are `ago` held-out periods old."""
        row = log.find(history.user, history.item)
        counts, last = np.bincount(row, minlength=len(log)), np.full(len(log), 3.0)
        np.minimum.at(last, row, ago)
        lately = [np.log1p(np.bincount(row, np.exp(-ago * pace), len(log))) for pace in (3, 1, 0.5)]
        of_pairs = np.c_[np.ones(len(log)), counts > 1, *lately, 1 - last / 3]
        again = (counts > 1) - np.mean(counts > 1)
        tables = (
            np.vstack([of_pairs, np.zeros(of_pairs.shape[1])]),
            *(
                5 * mean_by(rows, again, size, prior=5)
                for rows, size in zip((log.user, log.item), log.shape, strict=True)
            ),
        )
        pairs = np.append(
            log.user.astype(np.int64) * log.shape[1] + log.item, np.iinfo(np.int64).max
        )
        return cls(pairs, *(table.astype(np.float32) for table in tables))

    def read(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        """A row of features for each item in each user's row of `items`."""
        users, items = users.repeat(items.shape[1]), items.ravel()
        pairs = users.astype(np.int64) * len(self.of_items) + items
        rows = self.pairs.searchsorted(pairs)
        own = self.of_pairs[np.where(self.pairs[rows] == pairs, rows, -1)]
        return np.column_stack([own, self.of_users[users], self.of_items[items]])
