"""Learning examination from a log's positions, and the exit rule from its sessions."""

import numpy as np
from scipy import special

from recsandbox.agents.behaviour.examination import Curves
from recsandbox.agents.behaviour.leaving import ExitRule
from recsandbox.agents.response import regression
from recsandbox.agents.response.regression import Inputs, Posterior, one_hot
from recsandbox.agents.response.selection import FEWEST_RANDOM
from recsandbox.agents.response.situation import PAGE, POSITION, Situation
from recsandbox.agents.response.training_set import ENOUGH_ROWS
from recsandbox.data.impressions import MOST_POSITIONS, Impressions

FEWEST_EXITS = 50
LONGEST_RUN = 8
"""More skips in a row count as this many."""
SOME_ROWS = 5000


def learn_curves(
    situation: Situation,
    posterior: Posterior,
    rows: Impressions,
    odds: np.ndarray,
    counts: np.ndarray,
    rng: np.random.Generator,
) -> Curves | None:
    """What the position and the page add to the log-odds, or None if the log has no positions.

    `posterior` is that of the situation's weights, `odds` are the rows' at the usual situation, and
    `counts` says how much each row stands for what chance would show.
    """
    positions, pages = situation.levels[POSITION], max(situation.levels[PAGE], 1)
    if positions < 2:
        return None
    drawn = np.array([situation.effects(weights) for weights in posterior.draws(rng)])
    is_unconfounded = counts[rows.position >= 0].sum() >= FEWEST_RANDOM
    some = rng.choice(odds, SOME_ROWS, p=counts / counts.sum() if is_unconfounded else None)
    rates = _mean_chances(some, drawn[:, POSITION, :positions])
    by_position, by_page = drawn[0, POSITION, :positions], drawn[0, PAGE, :pages]
    return Curves(by_position, by_page, _intervals(rates / rates[:, :1]), np.array(is_unconfounded))


def _mean_chances(odds: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """For each of `shifts`, the mean chance with it added to these log-odds."""
    grid = np.linspace(shifts.min(), shifts.max(), 200)
    return np.interp(shifts, grid, special.expit(odds + grid[:, None]).mean(axis=1))


def _intervals(drawn: np.ndarray) -> np.ndarray:
    """For each column of draws: the first, which is the likeliest, and the ends of the 95% interval."""
    return np.c_[drawn[0], np.quantile(drawn[1:], [0.025, 0.975], axis=0).T]


def learn_exit(
    rows: Impressions, keenness: np.ndarray, rng: np.random.Generator
) -> ExitRule | None:
    """A discrete hazard of leaving after each item, or None if too few sessions ended by choice.

    Users who watch more may also stay longer, so each has an offset, and their `keenness` to watch
    is an input. The longest sessions may have met a limit, so their ends teach nothing.
    """
    deepest = rows.depth.max(initial=0)
    rows = rows.take((rows.depth >= 0) & (rows.depth < min(deepest, MOST_POSITIONS - 1)))
    if rows.ends_session.sum() < FEWEST_EXITS:
        return None
    depths, runs = np.arange(deepest), np.arange(LONGEST_RUN + 1)
    # A trend, and each value's departure from it: where the log has pages, exits come at their ends.
    of_depth = np.c_[np.log1p(depths), one_hot(depths, deepest)]
    of_skips = np.c_[runs / 4, one_hot(runs, len(runs))]
    skips, left = np.minimum(rows.skips, LONGEST_RUN), rows.ends_session.astype(np.float32)
    some, patience = rng.random(len(rows)) < ENOUGH_ROWS / len(rows), np.zeros(len(keenness))
    groups = [
        Inputs(table[values[some]][:, columns])
        for table, values in ((of_depth, rows.depth), (of_skips, skips))
        for columns in (slice(1), slice(1, None))
    ] + [Inputs(keenness[rows.user[some], None])]
    cuts = np.cumsum([1, of_depth.shape[1], of_skips.shape[1]])
    for _ in range(3):
        posterior = regression.logistic(groups, left[some], patience[rows.user[some]])
        level, by_depth, by_skips, by_keenness = np.split(posterior.weights, cuts)
        by_depth, by_skips = level + of_depth @ by_depth, of_skips @ by_skips
        apart = by_depth[rows.depth] + (by_keenness * keenness + patience)[rows.user]
        chance = special.expit(apart + by_skips[skips])
        information = chance * (1 - chance)
        residual = left - chance + information * patience[rows.user]
        patience = regression.offsets(rows.user, len(keenness), residual, information)[0]
    # Each draw moves the log-odds of the average row, and those of each run of skips.
    moves, average = (
        posterior.draws(rng) - posterior.weights,
        np.r_[1, *(each.values.mean(axis=0) for each in groups)],
    )
    of_runs = np.tile(average, (len(runs), 1))
    of_runs[:, cuts[1] : cuts[2]] = of_skips
    rates = _mean_chances(rng.choice(apart, SOME_ROWS), by_skips + moves @ of_runs.T)
    # Past the log's longest session, the later depths' mean chance stands.
    beyond = special.logit(special.expit(by_depth[deepest // 2 :]).mean())
    by_user = by_keenness * keenness + patience
    return ExitRule(np.append(by_depth, beyond), by_skips, by_user, _intervals(rates))
