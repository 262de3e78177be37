"""Training examples for the taste model, from slices hidden from the known history."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from recsandbox.agents.taste import features
from recsandbox.data.log import Log
from recsandbox.data.split import Knowledge
from recsandbox.support import draws, progress

ENOUGH_CHOICES = 150_000
"""More hidden rows than this no longer improve the two small networks."""
RANDOM_SLICES = 8
TIME_SLICE_ENDS = (1.0, 0.85, 0.7)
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


def slice_share(knowledge: Knowledge) -> float:
    """The share of a known history that one slice hides."""
    if knowledge.by_time:
        # The near future is easier than the far one, so the slice reaches as far as the unseen part.
        return float(np.clip(1 - knowledge.known_share, 0.1, 0.5))
    return 1 / RANDOM_SLICES


def collect(knowledge: Knowledge, seed: int) -> Examples:
    """Examples from hidden slices, each with features from the rest of the history."""
    rng, share = draws.generator(seed, "taste examples"), slice_share(knowledge)
    parts: list[tuple[np.ndarray, ...]] = []
    found = 0
    for visible, hidden in _slices(knowledge, rng, seed):
        if not len(visible) or not len(hidden):
            continue
        learned = features.learn(visible, knowledge.scale, knowledge.by_time, seed)
        asked = rng.random(visible.shape[0]) < ENOUGH_CHOICES / len(hidden)
        asked &= visible.activity > 0
        chosen = hidden.take(asked[hidden.user])
        # Popular items are drawn more often, since pages are full of them. `rate` undoes that.
        weights = (visible.popularity + 1.0) ** 0.75
        weights /= weights.sum()
        draws_each = np.ceil(NEGATIVES * share * (visible.activity + 1)).astype(int) * asked
        users = np.repeat(np.arange(len(asked), dtype=np.int32), draws_each)
        items = rng.choice(len(weights), len(users), p=weights).astype(np.int32)
        unseen = (visible.find(users, items) < 0) & (hidden.find(users, items) < 0)
        users, items = np.r_[chosen.user, users[unseen]], np.r_[chosen.item, items[unseen]]
        is_chosen = np.arange(len(users)) < len(chosen)
        ratings = np.r_[chosen.rating, np.full(unseen.sum(), np.nan)]
        rate = draws_each[users] * weights[items]
        parts.append(
            (features.read(learned, users, items[:, None]), users, is_chosen, ratings, rate)
        )
        found += len(chosen)
        progress.report(found, unit="hidden choices")
        if found > 0.9 * ENOUGH_CHOICES:
            break
    return Examples(*map(np.concatenate, zip(*parts, strict=True)))


def _slices(knowledge: Knowledge, rng: np.random.Generator, seed: int) -> Iterator[tuple[Log, Log]]:
    """Visible and hidden parts, cut the way the split was cut."""
    log, share = knowledge.log, slice_share(knowledge)
    places = log.rank_within_user(knowledge.by_time, seed + 1) + rng.random(log.shape[0])[log.user]
    along = places / log.activity[log.user]
    if knowledge.by_time:
        for end in TIME_SLICE_ENDS:
            start = end * (1 - share)
            yield log.take(along < start), log.take((along >= start) & (along < end))
    else:
        for number in range(RANDOM_SLICES):
            hidden = np.floor(along * RANDOM_SLICES) == number
            yield log.take(~hidden), log.take(hidden)
