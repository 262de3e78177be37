"""A data set in a few lines, and whether there is enough of it to learn from."""

import numpy as np
import pandas as pd

from recsandbox.data.log import Log
from recsandbox.data.split import Split

FEWEST_USERS, FEWEST_ROWS_EACH, FEWEST_USERS_AN_ITEM = 50, 5, 3


def too_thin(known: Log) -> str | None:
    """Why agents who know only this log can learn next to nothing, if that is so."""
    shared = known.popularity[known.item] >= FEWEST_USERS_AN_ITEM
    informed = (np.bincount(known.user[shared], minlength=1) >= FEWEST_ROWS_EACH).sum()
    wanted = max(FEWEST_USERS, known.shape[0] // 10)
    if informed >= wanted:
        return None
    return (
        f"The log is too small or sparse for agents to learn from: {informed:,} of its "
        f"{known.shape[0]:,} users have {FEWEST_ROWS_EACH} known rows on items that others chose "
        f"too, and it takes {wanted:,}. Bring a longer log, or keep only its more active users."
    )


def describe(split: Split) -> list[str]:
    """The lines that `recsandbox inspect` prints."""
    train, scale, whole = split.train, split.scale, split.train + split.held_out
    genres = train.catalogue.genre_names
    times = (
        f"from {_moment(whole.time.min())} to {_moment(whole.time.max())}"
        if whole.has_times
        else "none"
    )
    ratings = (
        f"{scale.low:g} to {scale.high:g}, mean {np.nanmean(whole.rating):.3f}; "
        f"above {scale.liked_above:g} is liked"
        if scale
        else "none, or all the same, so metrics of liking and the conformity trait are left out"
    )
    return [
        *split.notes,
        f"Rows: {len(whole):,}; {np.median(whole.activity):g} for the median user",
        f"Users: {train.shape[0]:,}, such as {train.user_ids[:3].tolist()}",
        f"Items: {train.shape[1]:,}, such as {train.item_ids[:3].tolist()}: "
        f"titled {train.catalogue.titles[:3]}",
        f"Ratings: {ratings}",
        f"Times: {times}",
        f"Genres: {len(genres)}, such as {genres[:5]}"
        if genres
        else "Genres: none, so diversity is left out",
        f"Split: {'by time' if split.by_time else 'at random'}, into {len(train):,} train, "
        f"{len(split.valid):,} valid and {len(split.test):,} test rows",
        *filter(None, [too_thin(split.past)]),
    ]


def _moment(time: float) -> str:
    """Only the order of times matters, so a number that is no plausible date is shown as it is."""
    return f"{pd.Timestamp(time, unit='s'):%Y-%m-%d %H:%M}" if 1e8 < time < 5e9 else f"{time:.14g}"
