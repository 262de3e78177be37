"""A data set in a few lines, and whether there is enough of it to learn from."""

import numpy as np
import pandas as pd

from recsandbox.data.log import Log
from recsandbox.data.split import Split

FEWEST_USERS, FEWEST_ROWS_EACH, FEWEST_USERS_AN_ITEM = 50, 5, 3
NO_SKIPS = (
    "With no skips, a run can only say who best predicts this log. `recsandbox pilot` plans what to "
    "collect to learn who would get more responses."
)
METHODS = {
    "time": "by time within each user's history",
    "global": "by time, at the same cut-offs for everyone",
    "last": "by time, holding out each user's last events",
    "random": "at random",
    "paper": "at random, by the paper's protocol",
    "given": "as given",
}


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


def kind_of_log(split: Split) -> str:
    """What kind of log it is, in a sentence."""
    reading = split.reading
    sample = f" A random sample adds {len(split.sampled):,} impressions." * bool(len(split.sampled))
    if reading.kind == "choices":
        return (
            f"This is a choice log: each of its {reading.rows:,} rows is something that a user "
            f"chose.{sample}"
        )
    if "event" in reading.columns and 0 < (count := sum(map(len, split.shown))) < reading.rows:
        share = sum(rows.watched.sum() for rows in split.shown) / count
        return (
            f"This is an impression log: its {reading.rows:,} rows make {count:,} impressions, of "
            f"which {share:.1%} were watched.{sample}"
        )
    return (
        f"This is an impression log: {reading.watched_share:.1%} of its {reading.rows:,} rows were "
        f"watched, and the rest were skipped.{sample}"
    )


def how_split(split: Split) -> str:
    """How the log was cut and into what, with the users and items that train does not have."""
    train, test = split.train, split.test
    new_users, new_items = (split.past.activity[test.user] == 0, train.popularity[test.item] == 0)
    counts = [
        len(np.unique(rows[new])) for rows, new in ((test.user, new_users), (test.item, new_items))
    ]
    rows = "pairs that were watched" if split.reading.kind == "impressions" else "rows"
    return (
        f"{METHODS[split.method]}, into {len(train):,} train, {len(split.valid):,} valid and "
        f"{len(test):,} test {rows}. Test has {counts[0]:,} new users, with "
        f"{new_users.sum() / max(len(test), 1):.1%} of its rows, and {counts[1]:,} items that have "
        f"no train row, with {split.cold_share:.1%}."
    )


def liking(split: Split) -> str:
    """What the ratings are, and what counts as liked."""
    scale, share = split.scale, split.reading.liked_share
    if scale is None:
        return "absent or all the same, so n_like, p_like, mean_rating are left out"
    if scale.levels.tolist() == [0, 1]:
        return f"1 for liked and 0 for not; {share:.1%} are liked"
    mean = np.nanmean(
        np.concatenate([part.rating for part in (split.train, split.valid, split.test)])
    )
    return f"{scale.low:g} to {scale.high:g}, mean {mean:.3f}; above {scale.liked_above:g} is liked"


def describe(split: Split) -> list[str]:
    """The lines that `recsandbox inspect` prints."""
    train, whole = split.train, split.train + split.held_out
    genres = train.catalogue.genre_names
    times = (
        f"from {_moment(whole.time.min())} to {_moment(whole.time.max())}"
        if whole.has_times
        else "none"
    )
    return [
        *split.notes,
        kind_of_log(split),
        f"Rows: {len(whole):,} distinct pairs that were watched; "
        f"{np.median(whole.activity):g} for the median user",
        f"Users: {train.shape[0]:,}, such as {train.user_ids[:3].tolist()}",
        f"Items: {train.shape[1]:,}, such as {train.item_ids[:3].tolist()}: "
        f"titled {train.catalogue.titles[:3]}",
        f"Ratings: {liking(split)}",
        f"Times: {times}",
        f"Genres: {len(genres)}, such as {genres[:5]}"
        if genres
        else "Genres: none, so diversity is left out",
        f"Split: {how_split(split)}",
        *[NO_SKIPS] * (split.reading.kind == "choices" and not len(split.sampled)),
        *filter(None, [None if len(split.shown[0]) else too_thin(split.past)]),
    ]


def _moment(time: float) -> str:
    """Only the order of times matters, so a number that is no plausible date is shown as it is."""
    time = time / 1000 if 1e11 < time < 5e12 else time
    return f"{pd.Timestamp(time, unit='s'):%Y-%m-%d %H:%M}" if 1e8 < time < 5e9 else f"{time:.14g}"
