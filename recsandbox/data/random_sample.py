"""What `data.random_sample` gives: ratings to calibrate by, and impressions to learn from."""

from dataclasses import replace

import numpy as np

from recsandbox.data.events import Events
from recsandbox.data.log import Log
from recsandbox.data.settings import DataSettings
from recsandbox.support import draws
from recsandbox.support.errors import DataError


def on_the_scale_of(sample: Events, log: Events, notes: list[str]) -> Events:
    """The sample without ratings or likes that the log has no scale for."""
    other = {"rating": "liked", "liked": "rating"}[log.liking_column]
    if other in sample.table and log.liking_column not in sample.table:
        notes.append(
            f"The random sample's `{other}` is not used, since the log has no such column."
        )
    return replace(sample, table=sample.table.drop(columns=[other, "session_id"], errors="ignore"))


def rated(
    sample: Events | None, settings: DataSettings, test: Log, test_is_random: bool, seed: int
) -> Log:
    """The sample's ratings or, if `data.random_sample` is a share, that share of test."""
    given, nothing = settings.random_sample, test.take(np.arange(0))
    if isinstance(given, int | float):
        if not (test_is_random and 0 < given < 1):
            raise DataError(
                "data.random_sample: a share, between 0 and 1, fits only data whose test items "
                "were assigned at random. Otherwise name a file of such ratings."
            )
        return test.take(
            draws.generator(seed, "declared").permutation(len(test)) < given * len(test)
        )
    if sample is None:
        return nothing
    rating = sample.numbers(sample.liking_column)
    rows = sample.watched & ~np.isnan(rating) & ~np.isin(rating, settings.unrated)
    if sample.watched.all() and not rows.any():
        raise DataError(
            "data.random_sample has no skips and no ratings. List every item that was shown, with "
            "0 in `watched` for those that were not."
        )
    return nothing.concat(sample.user[rows], sample.item[rows], rating[rows], rating[rows] * np.nan)


def with_skips(sample: Events | None, like: Events) -> Events:
    """The sample's events, or none unless some are skips."""
    if sample is None or sample.watched.all():
        return like.take(np.zeros(len(like), bool))
    return sample
