"""From a part's events to its log, which has one row for each watched pair of a user and an item."""

import numpy as np

from recsandbox.data.events import Events
from recsandbox.data.log import Log


def positive_pairs(*sources: Events) -> Log:
    """The log of the pairs that these events watched, each with its latest time and rating.

    Where the events have no ratings but say what was liked, a pair that was ever liked is rated 1,
    and any other 0.
    """
    own, watched = sources[-1], [events.watched for events in sources]  # a history comes first

    def column(values: list[np.ndarray]) -> np.ndarray:
        return np.concatenate([each[rows] for each, rows in zip(values, watched, strict=True)])

    pairs, pair = np.unique(column([events.pairs for events in sources]), return_inverse=True)
    time = column([events.numbers("timestamp") for events in sources])
    rating = column([events.numbers(own.liking_column) for events in sources])
    if own.liking_column == "rating" and len(pairs) < len(pair):
        when = np.where(np.isnan(rating), -np.inf, np.nan_to_num(time))
        rating = np.where(when == largest_by(pair, when)[pair], rating, np.nan)
    user, item = (rows.astype(np.int32) for rows in np.divmod(pairs, len(own.catalogue)))
    is_plain = all(set(each.table) <= {"watched", "rating", "timestamp"} for each in sources)
    adds_nothing = is_plain and len(pairs) == sum(map(len, sources))
    return Log(
        own.user_ids, own.catalogue, user, item, largest_by(pair, rating), largest_by(pair, time),
        sources=() if adds_nothing else sources,
    )  # fmt: skip


def largest_by(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The largest value of each group, NaNs aside. Every group has a row."""
    largest = np.empty(groups.max(initial=-1) + 1, values.dtype)
    largest[groups] = values
    if len(largest) < len(groups):
        np.fmax.at(largest, groups, values)
    return largest
