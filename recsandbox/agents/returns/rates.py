"""Each user's rate of visiting and of quitting, by a regression on their visits so far.

As in "buy till you die" models, a user may have gone already, and otherwise visits at a steady
rate until they quit. Only the visits can be seen.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize, special

from recsandbox.agents.returns.visits import Visits

TIME_SCALES = (2, 8, 32, 128)
"""In days. Visits are counted as fading over each."""
LONGEST_WINDOW, LONGEST_REACH = 56, 360
ENOUGH_EXAMPLES = 100_000
START = (-2, -2, -5)


class Rates(NamedTuple):
    """Log-odds for each user."""

    visit: np.ndarray
    """Of a visit on any one day."""
    gone: np.ndarray
    """Of having left for good already."""
    quit: np.ndarray
    """Of leaving for good on any one day."""


def fit(visits: Visits, users: int, one_clock: bool) -> Rates:
    """The rates from day 1 on. With no one clock every history ends in a visit, so nobody is seen to leave."""
    features, *outcomes = map(
        np.concatenate, zip(*_examples(visits, users, one_clock), strict=True)
    )
    some = slice(None, None, 1 + len(features) // ENOUGH_EXAMPLES)
    mean, spread = features.mean(axis=0), np.maximum(features.std(axis=0), 0.05)
    inputs, now = (
        np.c_[np.ones(len(each)), (each - mean) / spread]
        for each in (features[some], _features(visits, np.zeros(users))[0])
    )
    start = np.zeros((3, inputs.shape[1]))
    start[:, 0] = START if one_clock else (START[0], -20, -20)
    *outcomes, early = (each[some] for each in outcomes)

    def cost(moves: np.ndarray) -> tuple[float, np.ndarray]:
        odds = (start + moves.reshape(start.shape)) @ inputs.T
        here = log_likelihood(odds, *outcomes)
        slopes = np.array(
            [log_likelihood(odds + 1e-6 * step[:, None], *outcomes) - here for step in np.eye(3)]
        )
        return (moves @ moves / 2 - here.sum()) / len(here), (
            moves - 1e6 * (slopes @ inputs).ravel()
        ) / len(here)

    moves = optimize.minimize(
        cost, np.zeros(start.size), jac=True, method="L-BFGS-B", options={"ftol": 1e-7}
    ).x
    weights = start + moves.reshape(start.shape)
    weights[:, 0] += _levels(weights @ inputs.T, outcomes[0], early, outcomes[2])
    return Rates(*weights @ now.T)


def _levels(
    odds: np.ndarray, count: np.ndarray, early: np.ndarray, window: np.ndarray
) -> np.ndarray:
    """Shifts of the odds, by which each half of the windows gets as many visits as it really had.

    The likelihood reads every quiet spell as leaving, and so makes visits dwindle too fast.
    """

    def errors(shifts: np.ndarray) -> np.ndarray:
        visit, gone, quits = special.expit(np.maximum(odds + [[shifts[0]], [0], [shifts[1]]], -20))
        expected = [
            (1 - gone) * visit * (1 - quits) @ ((1 - (1 - quits) ** days) / quits)
            for days in (window // 2, window)
        ]
        return np.r_[
            np.log((np.array(expected) + 1) / (np.array([early.sum(), count.sum()]) + 1)),
            shifts / 300,
        ]

    return np.insert(optimize.least_squares(errors, np.zeros(2)).x, 1, 0)


def log_likelihood(
    odds: ArrayLike, count: np.ndarray, last: np.ndarray, window: np.ndarray
) -> np.ndarray:
    """Of `count` visits in a `window` of days, the `last` on that day, under the odds of `Rates`."""
    visit, gone, quits = np.clip(odds, -25, 12)
    stays = special.log_expit(-visit) + special.log_expit(-quits)  # on a day with no visit
    silence = (window - last) * stays
    ends = np.exp(silence) + special.expit(quits) * np.expm1(silence) / np.expm1(stays)
    here = special.log_expit(-gone) + count * visit + last * stays + np.log(ends)
    return np.where(count > 0, here, np.logaddexp(here, special.log_expit(gone)))


def _examples(visits: Visits, users: int, one_clock: bool) -> Iterator[tuple[np.ndarray, ...]]:
    """For several earlier days: each user's features then, and what they did in the window after."""
    first = np.zeros(users)
    np.minimum.at(first, visits.user, visits.day)
    for share in (0.1, 0.2, 0.3, 0.4, 0.5, 0.6) if one_clock else (0.25, 0.5, 0.75, 1):
        cut = np.floor(
            share * (np.full(users, max(first.min(), -LONGEST_REACH)) if one_clock else first)
        )
        window = np.minimum(-cut - (not one_clock), LONGEST_WINDOW)
        after = visits.day - cut[visits.user]
        later, last = (after > 0) & (after <= window[visits.user]), np.zeros(users)
        np.maximum.at(last, visits.user[later], after[later])
        count = np.bincount(visits.user[later], minlength=users)
        features, is_known = _features(visits, cut)
        kept = is_known & (window > 0)
        early = np.bincount(
            visits.user[later & (after <= window[visits.user] // 2)], minlength=users
        )
        yield (
            features[kept],
            np.minimum(count, last)[kept],
            last[kept],
            window[kept],
            np.minimum(early, last)[kept],
        )


def _features(visits: Visits, cut: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each user's features on their day of `cut`, and whether they had come by then.

    One who had not is described as after a first visit on that day.
    """
    ago, users = cut[visits.user] - visits.day, len(cut)
    user, size, ago = visits.user[ago >= 0], visits.size[ago >= 0], ago[ago >= 0]
    is_known = np.bincount(user, minlength=users) > 0
    new = np.flatnonzero(~is_known)
    user, ago = np.r_[user, new], np.r_[ago, np.zeros(len(new))]
    size = np.r_[size, np.full(len(new), np.median(visits.size))]
    count, tenure, recency = np.bincount(user), np.zeros(users), np.full(users, np.inf)
    np.maximum.at(tenure, user, ago)
    np.minimum.at(recency, user, ago)
    # Tenure grows with the log's own length, so it is cut where the earliest examples end.
    oldest = min(-visits.day.min(), LONGEST_REACH) / 3
    columns = [
        np.log(count),
        np.log1p(np.minimum(tenure, oldest)),
        np.log1p(recency),
        np.log(np.bincount(user, size) / count),
    ]
    for scale in TIME_SCALES:
        days = np.expm1(-(tenure + 1) / scale) / np.expm1(-1 / scale)
        rate = (np.bincount(user, np.exp(-ago / scale)) + 0.25) / (days + 2)
        columns.append(special.logit(np.minimum(rate, 0.99)))
    return np.column_stack(columns), is_known
