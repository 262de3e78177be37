"""A set of interactions: arrays of row numbers inside, the user's own ids outside."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from recsandbox.data.catalogue import Catalogue
from recsandbox.data.events import Events
from recsandbox.support import draws
from recsandbox.support.errors import DataError
from recsandbox.support.storage import digest


@dataclass(eq=False, repr=False)
class Log:
    """Interactions, one for each (user, item) pair and sorted by it. This is what `fit` receives."""

    user_ids: pd.Index
    """The id of each user row. `user_ids.get_indexer(ids)` goes the other way."""
    catalogue: Catalogue
    user: np.ndarray
    item: np.ndarray
    rating: np.ndarray
    """NaN where there is none."""
    time: np.ndarray
    """NaN where there is none."""
    precedes_held_out: bool = False
    """Whether the rows to be predicted come later than these, as under a split by time."""
    liked_above: float | None = None
    """Higher ratings count as liked. None if the data says nothing of liking."""
    sources: tuple[Events, ...] = ()
    """The events that its pairs come from, if those say more than the pairs do."""
    repeats: bool = False
    """Whether people choose the same item again, so that what they have consumed may be shown."""
    day_length: float = np.nan
    """How many units of `time` make a day, or NaN if that is unknown."""
    id_columns: Mapping[str, str | int] = field(default_factory=dict)
    """What its file calls `user_id` and `item_id`, which the user's other files may share."""

    def __len__(self) -> int:
        return len(self.user)

    def __repr__(self) -> str:
        return f"Log({len(self):,} interactions, {self.shape[0]:,} users, {self.shape[1]:,} items)"

    @cached_property
    def interactions(self) -> pd.DataFrame:
        """A DataFrame in time order: user_id, item_id, and rating and timestamp if the data has them."""
        return _in_time_order(self._frame())

    @cached_property
    def events(self) -> pd.DataFrame:
        """A DataFrame in time order of every event, with skips, repeats and the file's other columns."""
        added = np.ones(len(self), bool)
        for source in self.sources:
            rows = self.find(source.user[source.watched], source.item[source.watched])
            added[rows[rows >= 0]] = False
        frames = [source.frame() for source in self.sources]
        if added.any() or not frames:
            frames.append(self.take(added)._frame().assign(watched=True))
        return _in_time_order(pd.concat(frames))

    def _frame(self) -> pd.DataFrame:
        columns = {"user_id": self.user_ids[self.user], "item_id": self.item_ids[self.item]}
        for name, values in (("rating", self.rating), ("timestamp", self.time)):
            if not np.isnan(values).all():
                columns[name] = values
        return pd.DataFrame(columns)

    @cached_property
    def items(self) -> pd.DataFrame:
        """A DataFrame of item_id, title, genres joined by a vertical bar, description and the
        rest. Scores follow its order."""
        return self.catalogue.table.copy()

    @property
    def item_ids(self) -> pd.Index:
        """The id of each item row."""
        return self.catalogue.ids

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of users and of items."""
        return len(self.user_ids), len(self.catalogue)

    @cached_property
    def matrix(self) -> sparse.csr_matrix:
        """Users × items, with 1 for each interaction."""
        return self.weighted(np.ones(len(self), dtype=np.float32))

    def weighted(self, values: np.ndarray) -> sparse.csr_matrix:
        """Users × items, with one of `values` for each interaction."""
        return sparse.csr_matrix((values, self.item, self.starts), shape=self.shape)

    @cached_property
    def activity(self) -> np.ndarray:
        """Interactions per user."""
        return np.bincount(self.user, minlength=self.shape[0])

    @cached_property
    def popularity(self) -> np.ndarray:
        """Interactions per item."""
        return np.bincount(self.item, minlength=self.shape[1])

    @cached_property
    def starts(self) -> np.ndarray:
        """Where each user's rows start, and where the last one's end."""
        return np.concatenate([[0], self.activity.cumsum()])

    @cached_property
    def item_means(self) -> np.ndarray:
        """Each item's mean rating; NaN for an item that has none."""
        return mean_by(self.item, self.rating, self.shape[1])

    @cached_property
    def naive_ratings(self) -> np.ndarray:
        """The baseline guess for each item: its mean rating, or the whole log's if it has none."""
        return np.nan_to_num(self.item_means, nan=np.nanmean(self.rating))

    @cached_property
    def has_times(self) -> bool:
        """Whether every row has a time."""
        return len(self) > 0 and not np.isnan(self.time).any()

    @property
    def consumed(self) -> Self:
        """What pages leave out for these rows' sake: all of them or, where people repeat, none."""
        return self.take(np.arange(0)) if self.repeats else self

    def rows_of(self, user: int) -> slice:
        """The positions of one user's rows."""
        return slice(self.starts[user], self.starts[user + 1])

    def padded(self, users: np.ndarray) -> np.ndarray:
        """A row of items for each of `users`, padded with -1."""
        along = np.arange(self.activity[users].max(initial=0))
        rows = np.minimum(self.starts[users, None] + along, len(self) - 1)
        return np.where(along < self.activity[users, None], self.item[rows], -1)

    @cached_property
    def _pairs(self) -> np.ndarray:
        # The last entry is past every real pair, so that a search always lands on an entry.
        pairs = self.user.astype(np.int64) * self.shape[1] + self.item
        return np.append(pairs, np.iinfo(np.int64).max)

    def find(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        """The row of each (user, item) pair, or -1. An item of -1 is an empty slot."""
        pairs = users.astype(np.int64) * len(self.catalogue.ids) + items
        rows = self._pairs.searchsorted(pairs)
        return np.where((self._pairs[rows] == pairs) & (items >= 0), rows, -1)

    def ratings_of(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        """The rating of each (user, item) pair, or NaN."""
        return np.append(self.rating, np.nan)[self.find(users, items)]

    def take(self, rows: np.ndarray) -> Self:
        """The log of the rows that a mask, or ascending positions, select."""
        user, item, rating, time = (column[rows] for column in self._columns)
        return replace(self, user=user, item=item, rating=rating, time=time, sources=())

    def copy(self) -> Self:
        """The same log, with arrays of its own."""
        return replace(self.take(np.arange(len(self))), sources=self.sources)

    def liked(self) -> Self:
        """The log of the liked rows."""
        if self.liked_above is None:
            raise DataError("liked_only needs ratings or likes, and the log has none. Remove it.")
        return self.take(self.rating > self.liked_above)

    def concat(
        self, user: np.ndarray, item: np.ndarray, rating: np.ndarray, time: np.ndarray
    ) -> Self:
        """This log with more rows. Where a pair repeats, its first row stands."""
        added = (user.astype(np.int32), item.astype(np.int32), rating, time)
        user, item, rating, time = map(np.concatenate, zip(self._columns, added, strict=True))
        _, first = np.unique(user.astype(np.int64) * self.shape[1] + item, return_index=True)
        whole = replace(self, user=user, item=item, rating=rating, time=time).take(first)
        return replace(whole, sources=self.sources)

    def with_pairs(self, user: np.ndarray, item: np.ndarray) -> Self:
        """A log over the same users and items that holds only these pairs."""
        unknown = np.full(len(user), np.nan)
        return self.take(np.arange(0)).concat(user, item, unknown, unknown)

    def concat_latest(self, user: np.ndarray, item: np.ndarray, rating: np.ndarray) -> Self:
        """This log with more rows, dated after all that it has."""
        return self.concat(user, item, rating, np.full(len(user), self.time.max() + 1))

    def followed_by(self, events: Events) -> Self:
        """This log with later events. Where a pair repeats, its last watch stands."""
        rows = np.flatnonzero(events.watched)[::-1]
        rating, time = (events.numbers(name)[rows] for name in (events.liking_column, "timestamp"))
        later = self.take(np.arange(0)).concat(events.user[rows], events.item[rows], rating, time)
        return replace(later.concat(*self._columns), sources=(*self.sources, events))

    def __add__(self, other: "Log") -> Self:
        return replace(self.concat(*other._columns), sources=self.sources + other.sources)

    @property
    def _columns(self) -> tuple[np.ndarray, ...]:
        return self.user, self.item, self.rating, self.time

    def rank_within_user(self, by_time: bool, seed: int = 0) -> np.ndarray:
        """Each row's place in its user's history, from 0. A hash of the two ids breaks ties."""
        user_keys = draws.mix(draws.stream(seed, "order"), draws.id_keys(self.user_ids))
        luck = draws.mix(user_keys[self.user], draws.id_keys(self.item_ids)[self.item])
        key = luck >> 32
        if by_time:
            key |= pd.factorize(self.time, sort=True)[0] << 31
        order = np.argsort(key)
        # A counting sort by user, which keeps the order within each.
        by_user = sparse.csr_matrix(
            (order, (self.user[order], np.arange(len(self)))), (self.shape[0], len(self))
        )
        places = np.empty(len(self), dtype=np.int32)
        places[by_user.data] = np.arange(len(self)) - self.starts[self.user]
        return places

    def recency_weights(self, strength: float) -> np.ndarray:
        """A weight for each row, averaging 1, that favours the end of a history if that helps."""
        if not self.precedes_held_out:
            return np.ones(len(self), np.float32)
        along = (self.rank_within_user(by_time=True) + 0.5) / self.activity[self.user]
        weights = np.exp(strength * along, dtype=np.float32)
        return 0.2 + 0.8 * weights / weights.mean()

    @cached_property
    def digest(self) -> str:
        """A hash of its contents."""
        ids = draws.id_keys(self.user_ids), self.catalogue.digest
        sources = (source.digest for source in self.sources)
        repeats = [self.day_length] * self.repeats
        return digest(*self._columns, *ids, self.precedes_held_out, *sources, *repeats)


def _in_time_order(rows: pd.DataFrame) -> pd.DataFrame:
    keys = [key for key in ("timestamp", "user_id", "position", "item_id") if key in rows]
    return rows.sort_values(keys, kind="stable", ignore_index=True)


def mean_by(groups: np.ndarray, values: np.ndarray, size: int, prior: float = 0) -> np.ndarray:
    """The mean of each group's values, NaNs aside, shrunk as if it held `prior` more zeros."""
    present = ~np.isnan(values)
    totals = np.bincount(groups[present], values[present], size)
    counts = np.bincount(groups[present], minlength=size) + prior
    return np.divide(totals, counts, out=np.full(size, np.nan), where=counts > 0)
