"""What was shown and how it was answered: a row for each impression, in arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
import pandas as pd

from recsandbox.data.events import Events
from recsandbox.data.readers.columns import plain
from recsandbox.data.text_columns import TEXT
from recsandbox.support import draws
from recsandbox.support.storage import digest

MOST_POSITIONS = 50
"""Later positions, pages and depths count as this one."""
MOST_LEVELS, BINS = 24, 8
"""A context column keeps its commonest values or, if it holds many numbers, is cut into bins."""
MOST_TIES = 0.1
"""With more of a session's rows at one time and position, their order is unknown."""
PAUSE_DAYS, SHORTEST_USUAL_SESSION = 0.5 / 24, 4
RESPONSE_SECONDS = 3600
"""A response that is logged as an event of its own belongs to an impression at most this long before."""


@dataclass(eq=False)
class Impressions:
    """Impressions, with users and items as row numbers. NaN or -1 stands for what is unknown."""

    user: np.ndarray
    item: np.ndarray
    watched: np.ndarray
    rating: np.ndarray
    """Of a watched item. With only likes, it is 1 for liked and 0 for not."""
    time: np.ndarray
    position: np.ndarray
    page: np.ndarray
    depth: np.ndarray
    """The slot, the session's page, and the number of its items before this one. Each starts at 0."""
    skips: np.ndarray
    """How many of the session's items in a row have been skipped, up to and with this one."""
    ends_session: np.ndarray
    propensity: np.ndarray
    random: np.ndarray
    """Whether chance chose the item, and not the platform's ranker."""
    sampled: np.ndarray
    """Whether it comes from `data.random_sample`."""
    context: np.ndarray
    """Rows × the columns of `data.context`: the number of each value."""

    def __len__(self) -> int:
        return len(self.user)

    def take(self, rows: np.ndarray | slice) -> Self:
        """The impressions that a mask, or positions, select."""
        return type(self)(*(column[rows] for column in self._columns))

    def __add__(self, other: "Impressions") -> Self:
        if not len(other):
            return self
        return type(self)(*map(np.concatenate, zip(self._columns, other._columns, strict=True)))

    @property
    def digest(self) -> str:
        """A hash of its contents."""
        return digest(*self._columns)

    @property
    def _columns(self) -> list[np.ndarray]:
        return [getattr(self, field.name) for field in fields(self)]


def impressions_of(
    parts: Sequence[Events], context: Sequence[str], day_length: float
) -> list[Impressions]:
    """The impressions among each part's events, in an order that the file's does not change.

    The first part sets how positions and the `context` columns are numbered.
    """
    first = np.fmin.reduce(parts[0].numbers("position"), initial=1)
    return [
        _impressions(
            part, session, first, [_codes(_column(part, c), _column(parts[0], c)) for c in context]
        )
        for part, session in zip(parts, _sessions(parts, day_length), strict=True)
    ]


def _impressions(
    events: Events, session: np.ndarray, first: float, context: list[np.ndarray]
) -> Impressions:
    time, position = events.numbers("timestamp"), events.numbers("position") - first
    rating = np.where(events.watched, events.numbers(events.liking_column), np.nan).astype(
        np.float32
    )
    watched, kept = events.watched, np.ones(len(events), bool)
    if _logs_responses_apart(events):
        watched, rating, kept = _joined(events, rating)
    propensity = events.numbers("propensity").astype(np.float32)
    if not (
        propensity < 1
    ).any():  # a logger that leaves nothing to chance says nothing of other items
        propensity[:] = np.nan
    rows = Impressions(
        events.user, events.item, watched, rating, time, _small(position),
        *_course(np.where(kept, session, -1), time, position, watched),
        propensity, events.numbers("random") == 1,
        np.zeros(len(events), bool),
        np.array(context, np.int8).reshape(len(context), len(events)).T,
    )  # fmt: skip
    ties = draws.mix(draws.mix(draws.mix(rows.item, time.view(np.int64)), rows.position), watched)
    order = np.argsort(rows.user.astype(np.int64) << 32 | ties >> 31)
    return rows.take(order[kept[order]])


def _small(counts: np.ndarray) -> np.ndarray:
    return np.nan_to_num(np.clip(counts, 0, MOST_POSITIONS - 1), nan=-1).astype(np.int8)


def _course(
    session: np.ndarray, time: np.ndarray, position: np.ndarray, watched: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Each row's page, depth and run of skips, and whether it is its session's last."""
    page, depth, skips = np.full((3, len(session)), -1, np.int8)
    is_last, rows = np.zeros(len(session), bool), np.flatnonzero(session >= 0)
    keys = [np.nan_to_num(key[rows]) for key in (position, time, session)]
    order = np.lexsort(keys)
    rows, steps = rows[order], [np.diff(key[order], prepend=-1) for key in keys]
    starts, places = steps[2] != 0, np.arange(len(rows))
    if (~starts & (steps[0] == 0) & (steps[1] == 0)).sum() <= MOST_TIES * (~starts).sum():
        start = np.maximum.accumulate(places * starts)
        turns = np.cumsum(steps[0] < 0)
        page[rows], depth[rows] = _small(turns - turns[start]), _small(places - start)
        last_watch = np.maximum.accumulate(np.where(watched[rows], places, -1))
        skips[rows] = _small(places - np.maximum(last_watch, start - 1))
        is_last[rows] = np.roll(starts, -1)
    return page, depth, skips, is_last


def _sessions(parts: Sequence[Events], day_length: float) -> list[np.ndarray]:
    """Each event's session as a number. Sessions that the split has cut say nothing of their end."""
    is_named = any("session_id" in part.table for part in parts)
    numbers = _named_sessions(parts) if is_named else _sessions_from_times(parts, day_length)
    found = np.split(numbers, np.cumsum([len(part) for part in parts])[:-1])
    holders = sum(np.bincount(each + 1, minlength=numbers.max(initial=0) + 2) > 0 for each in found)
    return [np.where(np.asarray(holders)[each + 1] > 1, -1, each) for each in found]


def _sessions_from_times(parts: Sequence[Events], day_length: float) -> np.ndarray:
    """A session ends with a pause. Very short ones mean that the log is a sample of what was shown."""
    user = np.concatenate([part.user for part in parts])
    time = np.concatenate([part.numbers("timestamp") for part in parts]) / day_length
    order, numbers = np.lexsort((time, user)), np.full(len(user), -1, np.int32)
    goes_on = (np.diff(user[order], prepend=-1) == 0) & (
        np.diff(time[order], prepend=0) <= PAUSE_DAYS
    )
    if len(user) >= SHORTEST_USUAL_SESSION * (~goes_on).sum():
        numbers[order] = np.cumsum(~goes_on)
    return numbers


def _named_sessions(parts: Sequence[Events]) -> np.ndarray:
    ids = [_column(part, "session_id").astype("category").cat for part in parts]
    own = [each.categories.astype(TEXT) for each in ids]
    places, names = pd.factorize(own[0].append(own[1:]), sort=True)
    places = np.split(places, np.cumsum(list(map(len, own)))[:-1])
    named = [np.append(rows, -1)[each.codes] for rows, each in zip(places, ids, strict=True)]
    name, user = np.concatenate(named), np.concatenate([part.user for part in parts])
    numbers = np.full(len(name), -1, np.int32)
    keys = user[name >= 0].astype(np.int64) * len(names) + name[name >= 0]
    numbers[name >= 0] = pd.factorize(keys, sort=True)[0]
    return numbers


def _column(events: Events, name: str) -> pd.Series:
    found = [column for column in events.table if plain(column) == plain(name)]
    return events.table[found[0]] if found else pd.Series(np.full(len(events), np.nan))


def _codes(cells: pd.Series, like: pd.Series) -> np.ndarray:
    counts = like.value_counts().sort_index()
    if len(counts) > MOST_LEVELS and pd.api.types.is_numeric_dtype(like):
        numbers = pd.to_numeric(cells, errors="coerce").to_numpy(float, na_value=np.nan)
        cuts = like.quantile(np.arange(1, BINS) / BINS).to_numpy(float)
        return np.where(np.isnan(numbers), -1, cuts.searchsorted(numbers))
    return pd.Index(counts.nlargest(MOST_LEVELS).index.tolist()).get_indexer(cells)


def _logs_responses_apart(events: Events) -> bool:
    """Whether a row may say only that an item was shown, and leave the response to another."""
    if "event" not in events.table:
        return False
    kinds = events.table["event"][~events.watched].dropna().unique()
    return not any(plain(kind).startswith("skip") for kind in kinds)


def _joined(events: Events, rating: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Whether each event was watched, its rating, and whether it is an impression.

    A `shown` event takes on the responses that follow it. A response to none came from elsewhere,
    such as a search.
    """
    time, responds, pairs = events.numbers("timestamp"), events.watched, events.pairs
    order = np.lexsort((responds, time, pairs))
    shown = np.empty_like(order)
    shown[order] = order[np.maximum.accumulate(np.where(responds[order], 0, np.arange(len(order))))]
    per_second = 1000.0 ** max(round(np.log10(np.fmax.reduce(time, initial=1) / 1e9) / 3), 0)
    is_late = time - time[shown] > RESPONSE_SECONDS * per_second
    follows = responds & ~responds[shown] & (pairs == pairs[shown]) & ~is_late
    if follows.sum() < 0.1 * responds.sum():  # so each row is an impression of its own
        return responds, rating, np.ones(len(events), bool)
    watched, best = np.zeros(len(events), bool), rating.copy()
    watched[shown[follows]] = True
    np.fmax.at(best, shown[follows], rating[follows])
    return watched, best, ~responds
