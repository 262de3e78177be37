"""Learning the taste model from all that the agents know."""

import numpy as np
import torch
from scipy import special
from torch.nn import functional

from recsandbox.agents.taste import drift, features, network, training_set
from recsandbox.agents.taste.pairs import PairFeatures
from recsandbox.agents.taste.slices import Slices
from recsandbox.agents.taste.training_set import Examples
from recsandbox.data.split import Knowledge
from recsandbox.memory.records import Recent
from recsandbox.support.storage import Arrays, packed

LEVEL_PAIRS = 1_500_000
MIXES = (1, 2, 3, 9)
"""`aligned` has one threshold, which must serve lists with this many misses for each hit."""


def fit(knowledge: Knowledge, seed: int) -> Arrays:
    """Train the taste model, and return it as named arrays."""
    slices, moves = Slices(knowledge), knowledge.by_time and drift.order_matters(knowledge.history)
    found = training_set.collect(slices, moves, seed)
    watch = _fit_watching(found, slices, seed)
    rate = _fit_rating(found, knowledge, seed)
    learned = PairFeatures.learn(slices.whole, knowledge, moves, slices.span, seed)
    _keep_in_range(learned.lasting, found.features)
    base_odds = _base_odds(knowledge)
    lift = watch(found.features)[:, 0] - base_odds[found.user]
    if slices.is_proportional and not knowledge.log.repeats:
        watch.third[-1] += _level(watch, learned, knowledge)
    arrays = {"aligned_above": base_odds + _threshold(lift, found)}
    for name, part in (("features", learned), ("watch", watch), ("rate", rate)):
        arrays |= packed(name, part)
    return arrays


def _fit_watching(found: Examples, slices: Slices, seed: int) -> network.Network:
    """The log-odds that an item lies in the part of the user's log that the agent cannot see."""
    knowledge, share = slices.knowledge, slices.share
    known = knowledge.known_share
    chosen = torch.from_numpy(found.chosen).float()
    sampling = torch.from_numpy(-np.log(found.rate)).float()

    def loss(outputs: torch.Tensor, rows: torch.Tensor) -> torch.Tensor:
        if knowledge.by_time:
            size = share / (1 - share) if slices.is_proportional else share
            in_slice = outputs[:, 0] + np.log(size / slices.unseen)
        else:
            # In a random split, odds(slice) = P(unseen) × the slice's share / the unseen share.
            in_slice = functional.logsigmoid(outputs[:, 0]) + np.log(share * known / (1 - known))
        return functional.binary_cross_entropy_with_logits(in_slice + sampling[rows], chosen[rows])

    start = np.median(_base_odds(knowledge), keepdims=True)
    return network.train(found.features, loss, start, steps=2000, decay=0.02, seed=seed)


def _fit_rating(found: Examples, knowledge: Knowledge, seed: int) -> network.Network:
    """A logit for each level of the scale."""
    scale, rated = knowledge.scale, ~np.isnan(found.rating)
    if scale is None or not rated.any():
        sizes = (found.features.shape[1], *network.HIDDEN, len(scale.levels) if scale else 0)
        layers = (np.zeros((sizes[at] + 1, sizes[at + 1]), np.float32) for at in range(3))
        return network.Network(*layers)
    levels = scale.level_of(found.rating[rated])
    target = torch.from_numpy(levels)

    def loss(outputs: torch.Tensor, rows: torch.Tensor) -> torch.Tensor:
        return functional.cross_entropy(outputs, target[rows])

    start = np.log(np.bincount(levels, minlength=len(scale.levels)) + 0.5) - np.log(len(levels))
    return network.train(found.features[rated], loss, start, steps=600, decay=0.3, seed=seed)


def _keep_in_range(learned: features.Features, seen: np.ndarray) -> None:
    """The whole log has larger counts than any slice had, and the networks must not extrapolate."""
    start = len(learned.edges) - 1
    for numbers in (learned.user_numbers, learned.item_numbers):
        columns = seen[:, start : start + numbers.shape[1]]
        np.clip(numbers, columns.min(axis=0), columns.max(axis=0), out=numbers)
        start += numbers.shape[1]


def _level(watch: network.Network, learned: PairFeatures, knowledge: Knowledge) -> float:
    """The shift in log-odds at which agents expect as many unseen rows as the split's shares imply.

    The final features rest on more rows than those of any slice did, which would inflate every chance.
    """
    log, known = knowledge.log, knowledge.known_share
    everyone = np.argsort(log.activity, kind="stable").astype(np.int32)
    users = everyone[:: max(log.shape[0] * log.shape[1] // LEVEL_PAIRS, 1)]
    items = np.tile(np.arange(log.shape[1], dtype=np.int32), (len(users), 1))
    # The shares hold for each well-known item of a random split, and those are what pages show.
    counted = log.popularity >= (0 if knowledge.by_time else np.median(log.popularity[log.item]))
    seen = log.matrix[users].toarray() > 0
    odds = watch(learned.read(users, items, Recent.of(knowledge.latest[users])))[:, 0]
    odds = odds[(~seen & counted).ravel()]
    wanted, shift = max((seen & counted).sum(), 1) * (1 - known) / known, 0.0
    for _ in range(20):
        shift += np.log(wanted / max(special.expit(odds + shift).sum(), 1e-9))
    return float(np.clip(shift, -2, 2))


def _base_odds(knowledge: Knowledge) -> np.ndarray:
    """Each user's log-odds of watching an item picked at random."""
    log, known = knowledge.log, knowledge.known_share
    unseen = np.maximum(log.activity, 1) * (1 - known) / known
    return np.log(unseen / np.maximum(log.shape[1] - log.activity - unseen, 1))


def _threshold(lift: np.ndarray, found: Examples) -> float:
    """The lift above which an item is "my kind of thing": the best mean F1 on the hidden slices."""
    if found.chosen.all():
        return 0.0
    cuts = np.linspace(-1, 2, 61)

    def share_above(rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
        users = found.user[rows]
        weights = weights / np.bincount(users, weights)[users]  # every user counts the same
        below = np.bincount(cuts.searchsorted(lift[rows]), weights, len(cuts) + 1).cumsum()
        return 1 - below[:-1] / below[-1]

    hits = share_above(found.chosen, np.ones(found.chosen.sum()))
    false_alarms = share_above(~found.chosen, 1 / found.rate[~found.chosen])
    scores = [2 * hits / (1 + hits + misses * false_alarms) for misses in MIXES]
    # The even mix is the test that people quote, so it weighs as much as the others together.
    return float(cuts[np.argmax(np.average(scores, axis=0, weights=[3, 1, 1, 1]))])
