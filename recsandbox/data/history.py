"""A log's watches in the order in which each user made them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from recsandbox.data.log import Log
from recsandbox.support.jit import kernel

RECENT = 32
"""How many of someone's latest watches bear on their next."""
_GOLDEN = 0.618034


@dataclass(eq=False)
class History:
    """Watches, sorted by user and then by time. Where the log has repeats, a pair counts once a day."""

    source: Log
    user: np.ndarray
    item: np.ndarray
    rating: np.ndarray
    time: np.ndarray

    @classmethod
    def of(cls, log: Log, seed: int = 0) -> Self:
        """The history of a log. A hash of the ids orders equal times, and a log that has none."""
        rows = daily_watches(log) if log.repeats else log
        order = np.empty(len(rows), np.int64)
        order[rows.starts[rows.user] + rows.rank_within_user(log.has_times, seed)] = np.arange(
            len(rows)
        )
        return cls(log, rows.user[order], rows.item[order], rows.rating[order], rows.time[order])

    def __len__(self) -> int:
        return len(self.user)

    @cached_property
    def starts(self) -> np.ndarray:
        """Where each user's rows start, and where the last one's end."""
        return self.user.searchsorted(np.arange(self.source.shape[0] + 1))

    @cached_property
    def later(self) -> np.ndarray:
        """For each row, how many of its user's rows come after it."""
        return self.starts[self.user + 1] - 1 - np.arange(len(self))

    def take(self, mask: np.ndarray) -> Self:
        """The rows that a mask selects."""
        user, item, rating, time = (column[mask] for column in self._columns)
        return replace(self, user=user, item=item, rating=rating, time=time)

    def pairs(self) -> Log:
        """These watches as a log, with each pair's latest."""
        return self.source.take(np.arange(0)).concat(*(column[::-1] for column in self._columns))

    def before(self, users: np.ndarray, rows: np.ndarray, count: int = RECENT) -> np.ndarray:
        """The `count` items before each of these rows in its user's history, latest first, then -1."""
        return self._items(users, rows[:, None] - 1 - np.arange(count))

    def usual(self, users: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """As `before`, but spread evenly over all that came before, and in no order."""
        earlier, turns = (rows - self.starts[users])[:, None], np.arange(RECENT)
        back = ((turns + 1) * _GOLDEN % 1 * earlier).astype(int)
        return self._items(users, np.where(turns < earlier, rows[:, None] - 1 - back, -1))

    def latest(self) -> np.ndarray:
        """Users × `RECENT`: each user's last items, latest first, then -1."""
        return self.before(np.arange(self.source.shape[0]), self.starts[1:])

    def _items(self, users: np.ndarray, places: np.ndarray) -> np.ndarray:
        items = self.item.take(places, mode="clip") if len(self) else -1
        return np.where(places >= self.starts[users, None], items, -1).astype(np.int32)

    @property
    def _columns(self) -> tuple[np.ndarray, ...]:
        return self.user, self.item, self.rating, self.time


def daily_watches(log: Log) -> Log:
    """The log with a row for each day on which a pair was watched, where the usual one has only its last."""
    rows, time = [np.arange(len(log))], [log.time]
    for events in log.sources:
        rows.append(log.find(events.user, events.item)[events.watched])
        time.append(events.numbers("timestamp")[events.watched])
    row, when = np.concatenate(rows), np.concatenate(time)
    day = np.nan_to_num(when if np.isnan(log.day_length) else when // log.day_length)
    order = np.lexsort((when, row))
    is_first = (np.diff(row[order], prepend=-1) != 0) | (np.diff(day[order], prepend=0) != 0)
    kept = order[is_first & (row[order] >= 0)]
    return replace(log.take(row[kept]), time=when[kept])


@kernel
def continued(latest: np.ndarray, earlier: np.ndarray) -> np.ndarray:
    """Each row of `earlier`, after the items in that row of `latest`, and no longer than it was."""
    items = np.empty_like(earlier)
    for row in range(len(items)):
        count = 0
        for place in range(items.shape[1]):
            count += latest[row, place] >= 0
            items[row, place] = latest[row, place] if place < count else earlier[row, place - count]
    return items


@kernel
def push(latest: np.ndarray, rows: np.ndarray, items: np.ndarray, watched: np.ndarray) -> None:
    """Put the `watched` ones of each row of `items` at the front of these `rows` of `latest`."""
    for at, row in enumerate(rows):
        for slot in range(items.shape[1]):
            if watched[at, slot] and items[at, slot] >= 0:
                for place in range(latest.shape[1] - 1, 0, -1):
                    latest[row, place] = latest[row, place - 1]
                latest[row, 0] = items[at, slot]
