"""The visits in a log. A visit is a day on which a user did anything."""

from typing import NamedTuple

import numpy as np

from recsandbox.data.history import daily_watches
from recsandbox.data.log import mean_by
from recsandbox.data.split import Knowledge
from recsandbox.data.splitting.pairs import largest_by

FEWEST_RETURNS = 100


class Visits(NamedTuple):
    """A row for each visit, sorted by user and then by day."""

    user: np.ndarray
    day: np.ndarray
    """At most 0, which is the log's last day or, with no one clock, its user's."""
    date: np.ndarray
    """Its number among all calendar days."""
    size: np.ndarray
    liking: np.ndarray
    """The mean rating of what was watched, from 0 to 1, or NaN."""
    watching: np.ndarray
    """The share of what was shown that was watched, or NaN."""

    @classmethod
    def of(cls, knowledge: Knowledge) -> "Visits":
        """The visits that agents know of. The log's times must have a known unit."""
        watches, shown, scale = daily_watches(knowledge.log), knowledge.impressions, knowledge.scale
        user, time = np.r_[watches.user, shown.user], np.r_[watches.time, shown.time]
        date = (time // watches.day_length).astype(np.int64)
        keys = user * (np.ptp(date) + 1) + date - date.min()
        _, first, visit, size = np.unique(
            keys, return_index=True, return_inverse=True, return_counts=True
        )
        user, date = user[first], date[first]
        if knowledge.calendar.dates.one_clock:
            day = knowledge.calendar.day_of(-largest_by(visit, -time)).astype(int)
        else:
            day = date - date[user.searchsorted(user, side="right") - 1]
        of_watches, of_shown = np.split(visit, [len(watches)])
        ratings = scale.unit(watches.rating) if scale else watches.rating
        shares = (
            mean_by(of_watches, ratings, len(size)),
            mean_by(of_shown, shown.watched * 1.0, len(size)),
        )
        return cls(user, day, date, size, *shares)

    @property
    def is_last(self) -> np.ndarray:
        """Whether each is its user's last."""
        return np.diff(self.user, append=-1) != 0

    def why_unusable(self, knowledge: Knowledge) -> str:
        """Why these say nothing of how often people come, or nothing if they do."""
        if (~self.is_last).sum() < FEWEST_RETURNS:
            return f"The log has fewer than {FEWEST_RETURNS} returns on another day."
        users = np.unique(self.user, return_inverse=True)[1]
        in_one_sitting = largest_by(users, self.size) / np.bincount(users, self.size) > 0.5
        is_ratings = knowledge.scale and not (
            knowledge.scale.likes_only or len(knowledge.impressions)
        )
        if is_ratings and np.average(in_one_sitting, weights=np.bincount(users, self.size)) > 0.5:
            return "Most ratings were given in one sitting, so their times are not those of visits."
        return ""
