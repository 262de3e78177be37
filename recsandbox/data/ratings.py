"""What a log's ratings are: stars, codes for "not rated", or amounts such as play counts."""

import numpy as np
import pandas as pd

from recsandbox.data.events import Events
from recsandbox.data.scale import MOST_LEVELS
from recsandbox.data.settings import DataSettings
from recsandbox.support.errors import DataError

CODES = (-999, -99, -1, 99, 999, 9999)


def interpret(
    sources: list[Events], train: Events, settings: DataSettings, notes: list[str]
) -> float | None:
    """Empty the unrated cells of these events, and turn amounts into values and likes.

    Returns the rating above which one is liked, if the config states one that still applies.
    """
    rated = [events for events in sources if "rating" in events.table]
    if "rating" not in train.table:
        return None
    for events in rated:
        rating = events.table["rating"]
        events.table["rating"] = rating.mask(rating.isin(np.atleast_1d(settings.unrated)))
    if settings.liked_above is None:
        _refuse_codes(np.concatenate([liking(events) for events in rated]))
    ratings, has_likes = liking(train), "liked" in train.table
    if not _are_amounts(ratings):
        if has_likes:
            notes.append(
                "Ratings decide what is liked. For the likes to, add --set data.columns.rating="
            )
        return settings.liked_above
    above = float(np.median(ratings)) if settings.liked_above is None else settings.liked_above
    for events in rated:
        amount = events.table.pop("rating")
        events.table["amount" if "value" in events.table else "value"] = amount
        if not has_likes:
            events.table["liked"] = (amount > above).astype("boolean").mask(amount.isna())
    rule = "the likes decide" if has_likes else f"above {above:g} is liked"
    notes.append(f"The ratings are amounts, such as plays or hours, and not stars: {rule}.")
    return None


def liking(events: Events) -> np.ndarray:
    """The rating, or with no ratings 1 if it was liked, of each watched event that says."""
    values = events.numbers(events.liking_column)[events.watched]
    return values[~np.isnan(values)]


def _refuse_codes(ratings: np.ndarray) -> None:
    """Ask about a value that may mean "not rated": one apart from the rest, or a common 0."""
    counts = pd.Series(ratings).value_counts().sort_index()
    if len(counts) < 4:
        return
    (low, second), (before, high) = counts.index[:2], counts.index[-2:]
    stars = len(counts) <= 2 * MOST_LEVELS and not _are_amounts(ratings[ratings < high])
    apart_below = low < 0 <= second or low < 3 * second < 0
    common_zero = low == 0 and counts[low] > 2 * counts[second]
    for level, in_doubt in (
        (low, (apart_below and (stars or low in CODES)) or (common_zero and stars)),
        (high, high > 3 * before > 0 and (stars or high in CODES)),
    ):
        if in_doubt:
            raise DataError(
                f"{counts[level]:,} ratings are {level:g}, which stands out from the rest. If it "
                "is a real rating, set data.liked_above to the rating above which an item is liked. "
                f"If it means 'not rated', add --set data.unrated={level:g}"
            )


def _are_amounts(ratings: np.ndarray) -> bool:
    """Whether they are mostly small with a long tail, as plays, hours and watch ratios are."""
    positive = ratings[ratings > 0]
    if (ratings < 0).any() or not len(positive):
        return False
    unbounded = len(pd.unique(positive)) > MOST_LEVELS
    return bool(unbounded and np.median(positive) < positive.min() + 0.25 * np.ptp(positive))
