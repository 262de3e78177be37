"""How a visit changes the wait for the next one, by comparing each user with themselves.

People who are easily pleased may also come often, so a comparison between users would mislead.
"""

import numpy as np
from scipy import special

from recsandbox.agents.returns import rates
from recsandbox.agents.returns.visits import Visits
from recsandbox.data.log import mean_by

FEWEST_USERS, ENOUGH_VISITS = 30, 40_000
LARGEST_ERROR = 0.5
"""In log-odds. An effect that is less certain counts as unknown."""
APART = 1.5
"""How far an effect on staying may be from that on visits, in log-odds, until the log says more."""
_NODES, _WEIGHTS = special.roots_hermitenorm(15)


def estimate(
    visits: Visits, experience: np.ndarray, one_clock: bool
) -> tuple[np.ndarray, np.ndarray]:
    """What each column of `experience` adds to the daily log-odds of a visit and of staying, in two rows.

    The standard errors come second. All are 0 for a column that the log cannot judge. It is a hazard
    model with a random effect for each user, whose own mean experience is an input too.
    """
    effects, errors = np.zeros((2, 2, experience.shape[1]))
    waits = np.where(visits.is_last, -visits.day, np.diff(visits.date, append=0))
    rows = (waits > 0) & (visits.user % (1 + len(waits) // ENOUGH_VISITS) == 0)
    user, experience = np.unique(visits.user[rows], return_inverse=True)[1], experience[rows]
    means = np.column_stack([mean_by(user, column, len(user))[user] for column in experience.T])
    varies = np.array(
        [
            len(np.unique(user[abs(column) > 1e-9])) >= FEWEST_USERS
            for column in (experience - means).T
        ]
    )
    if not varies.any():
        return effects, errors
    within, means = np.nan_to_num(experience - means)[:, varies], means[:, varies]
    lacking, between = (
        np.isnan(experience[:, varies]),
        np.nan_to_num(means - np.nanmean(means, axis=0)),
    )
    # A visit with no such experience is told apart, with the user's usual one.
    inputs = np.c_[within, between, lacking, lacking * between]
    weights, covariance = _hazard(inputs, ~visits.is_last[rows], waits[rows], user, one_clock)
    own = np.eye(len(weights))[: varies.sum()]
    for row, parts in enumerate((own, own + np.roll(own, inputs.shape[1], axis=1))):
        effects[row, varies] = parts @ weights
        errors[row, varies] = np.sqrt(np.diag(parts @ covariance @ parts.T))
    is_known = errors[0] <= LARGEST_ERROR
    return np.where(is_known, effects, 0), np.where(is_known, errors, 0)


def _hazard(
    inputs: np.ndarray, returned: np.ndarray, waits: np.ndarray, user: np.ndarray, quits: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The likeliest weights, by the BHHH algorithm, and their covariance.

    They are the inputs' effects on a visit, their further effects on staying, the usual log-odds of a
    visit, the spread of those over users, and the usual log-odds of quitting.
    """
    starts, outcome = np.flatnonzero(np.diff(user, prepend=-1)), (returned, waits * returned, waits)

    def fit_of(weights: np.ndarray, visit: float = 0, quit: float = 0) -> np.ndarray:
        (shift, more), (usual, spread, quitting) = (
            weights[:-3].reshape(2, -1) @ inputs.T,
            weights[-3:],
        )
        odds = usual + spread * _NODES[:, None] + shift + visit, -25, quitting - shift - more + quit
        return rates.log_likelihood(np.broadcast_arrays(*odds), *outcome)

    def by_node(found: np.ndarray) -> np.ndarray:
        return np.add.reduceat(found, starts, axis=1) + np.log(_WEIGHTS)[:, None]

    def total(weights: np.ndarray, found: np.ndarray) -> float:
        return special.logsumexp(by_node(found), axis=0).sum() - prior @ weights**2 / 2

    prior = np.r_[np.repeat([0.01, APART**-2], inputs.shape[1]), 0, 0, 0]
    weights = np.r_[
        np.zeros(2 * inputs.shape[1]),
        special.logit(returned.sum() / (waits.sum() + 1)),
        0.7,
        -5 if quits else -25,
    ]
    for _ in range(25):
        here = fit_of(weights)
        belief = special.softmax(by_node(here), axis=0)[:, user]
        visit, quit = (1e6 * belief * (fit_of(weights, *step) - here) for step in 1e-6 * np.eye(2))
        slopes = np.c_[
            inputs * (visit - quit).sum(axis=0)[:, None],
            inputs * -quit.sum(axis=0)[:, None],
            visit.sum(axis=0),
            _NODES @ visit,
            quit.sum(axis=0),
        ]
        scores = np.add.reduceat(slopes, starts)
        covariance = np.linalg.inv(scores.T @ scores + np.diag(prior + 0.1))
        step, now = covariance @ (scores.sum(axis=0) - prior * weights), total(weights, here)
        while (gain := total(weights + step, fit_of(weights + step)) - now) < 0 and abs(
            step
        ).max() > 1e-3:
            step /= 2
        weights += step
        if gain < 0.02:
            break
    return weights, covariance
