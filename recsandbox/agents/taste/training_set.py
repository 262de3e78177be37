"""Training examples for the taste model, from slices hidden from the known history."""

from dataclasses import dataclass

import numpy as np

from recsandbox.agents.taste.pairs import PairFeatures, Past
from recsandbox.agents.taste.slices import Slices
from recsandbox.data.log import Log
from recsandbox.support import draws, progress

ENOUGH_CHOICES = 150_000
"""More hidden rows than this no longer improve the two small networks."""
NEGATIVES = 10
"""Items not chosen, for each one that was."""


@dataclass
class Examples:
    """Pairs of a user and an item: their features, and whether and how the user chose the item."""

    features: np.ndarray
    user: np.ndarray
    chosen: np.ndarray
    rating: np.ndarray
    rate: np.ndarray
    """The chance that this pair would have been drawn as a negative."""


def collect(slices: Slices, moves: bool, seed: int) -> Examples:
    """Examples from hidden slices, each with features from the rest. `moves` adds those of drift."""
    rng = draws.generator(seed, "taste examples")
    parts: list[tuple[np.ndarray, ...]] = []
    found = 0
    for past, hidden in slices.cut(rng, seed):
        if not len(past.log) or not len(hidden):
            continue
        learned = PairFeatures.learn(past, slices.knowledge, moves, slices.span, seed)
        asked = rng.random(hidden.shape[0]) < ENOUGH_CHOICES / len(hidden)
        asked &= past.log.activity + hidden.activity * slices.on_one_clock > 0
        chosen = hidden.take(asked[hidden.user])
        users, items, rate = _with_negatives(slices, past, hidden, chosen, asked, rng)
        is_chosen = np.arange(len(users)) < len(chosen)
        ratings = np.r_[chosen.rating, np.full(len(users) - len(chosen), np.nan)]
        parts.append(
            (learned.read_pairs(users, items, past.history), users, is_chosen, ratings, rate)
        )
        found += len(chosen)
        progress.report(found, unit="examples")
        if found > 0.9 * ENOUGH_CHOICES:
            break
    return Examples(*map(np.concatenate, zip(*parts, strict=True)))


def _with_negatives(
    slices: Slices,
    past: Past,
    hidden: Log,
    chosen: Log,
    asked: np.ndarray,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The users and items of the `chosen` pairs and then of others, and each pair's `rate`."""
    visible, sizes = past.log, past.log.activity + 1.0
    # Popular items are drawn more often, since pages are full of them. `rate` undoes that.
    weights = (visible.popularity + 1.0) ** 0.75
    if slices.on_one_clock:  # and so are new ones, but none that had yet to arrive
        arrivals = slices.knowledge.calendar.arrival_times
        weights[arrivals > past.now - slices.span] += 3 * weights.mean()
        weights[(arrivals > hidden.time.max()) & (hidden.popularity == 0)] = 0
    if not slices.is_proportional:
        sizes = (sizes + sizes.mean()) / 2
    weights /= weights.sum()
    draws_each = np.ceil(NEGATIVES * slices.share * sizes).astype(int) * asked
    users = np.repeat(np.arange(len(asked), dtype=np.int32), draws_each)
    items = rng.choice(len(weights), len(users), p=weights).astype(np.int32)
    is_new = visible.find(users, items) < 0
    # Where people repeat themselves, all that they know may be chosen again.
    again = visible.take(asked[visible.user] & visible.repeats)
    users, items = np.r_[users[is_new], again.user], np.r_[items[is_new], again.item]
    unseen = hidden.find(users, items) < 0
    users, items = np.r_[chosen.user, users[unseen]], np.r_[chosen.item, items[unseen]]
    return (
        users,
        items,
        np.where(again.find(users, items) < 0, draws_each[users] * weights[items], 1),
    )
