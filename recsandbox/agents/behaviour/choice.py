"""The fitted brain's taste-driven actions: judge, watch or skip, and rate."""

import numpy as np

from recsandbox.support.draws import mix, uniform
from recsandbox.support.jit import inline, kernel

WATCH_DRAW, RATING_DRAW = 0, 1


@kernel
def choose(
    key: int,
    agents: np.ndarray,
    users: np.ndarray,
    items: np.ndarray,
    watch_odds: np.ndarray,
    rating_odds: np.ndarray,
    aligned_above: np.ndarray,
    levels: np.ndarray,
    attention: np.ndarray,
    learned: np.ndarray,
    displayed: np.ndarray,
    averages: np.ndarray,
    social_weight: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Aligned, watched, rating, p_watch and expected rating, for each agent and slot.

    `attention` shifts the chance of watching. `learned` shifts its log-odds, unless it is empty.
    """
    aligned, watched = np.zeros(items.shape, np.bool_), np.zeros(items.shape, np.bool_)
    rating, p_watch, expected = np.empty(items.shape), np.empty(items.shape), np.empty(items.shape)
    chances = np.empty(len(levels), np.float32)
    for at, user in enumerate(users):
        for slot in range(items.shape[1]):
            item, pair = items[at, slot], at * items.shape[1] + slot
            rating[at, slot] = p_watch[at, slot] = expected[at, slot] = np.nan
            if item < 0:
                continue
            luck = mix(mix(key, agents[at]), item)
            # The taste model has learned the true average, so only a change to it sways anyone.
            nudge = social_weight[user] * (displayed[at, slot] - averages[item])
            nudge = 0.0 if np.isnan(nudge) else 4 * nudge / (levels[-1] - levels[0])
            odds = watch_odds[pair, 0] + nudge
            p = 1 / (1 + np.exp(-odds))
            if len(levels):
                expected[at, slot], rating[at, slot] = _rate(
                    rating_odds, pair, levels, nudge, uniform(luck, RATING_DRAW), chances
                )
            p_watch[at, slot] = p
            aligned[at, slot] = odds > aligned_above[user]
            if learned.size:
                p = 1 / (1 + np.exp(-odds - learned[at, slot]))
            # Linear in attention, which averages zero, so a usual session's rate stays at the real level.
            watched[at, slot] = uniform(luck, WATCH_DRAW) < p + attention[at, slot] * p * (1 - p)
    return aligned, watched, rating, p_watch, expected


@inline
def _rate(
    odds: np.ndarray, pair: int, levels: np.ndarray, nudge: float, draw: float, chances: np.ndarray
) -> tuple[float, float]:
    """The mean of the rating distribution, and one rating drawn from it."""
    total, weighted, tilt = 0.0, 0.0, 4 * nudge / (levels[-1] - levels[0])
    for at in range(len(levels)):
        chances[at] = np.exp(np.float32(min(odds[pair, at] + tilt * (levels[at] - levels[0]), 60)))
        total += chances[at]
        weighted += chances[at] * levels[at]
    at, running = 0, float(chances[0])
    while running < draw * total and at < len(levels) - 1:
        at += 1
        running += chances[at]
    return weighted / total, levels[at]
