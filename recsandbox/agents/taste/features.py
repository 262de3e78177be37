"""What a log says about a user and an item, in a form that is cheap to look up for any pair.

A signal is a number for the user, a number for the item, or the dot product of a vector for
each. So nothing is ever held for all pairs, and a lookup costs the same at any size of log.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse

from recsandbox.data import linalg
from recsandbox.data.log import Log, mean_by
from recsandbox.data.scale import Scale
from recsandbox.support.jit import kernel

Pair = tuple[np.ndarray, np.ndarray]

BANDS = (0, 4, 12, 24, 48)
"""The spectrum is cut at these ranks, so that broad and fine tastes can be weighed apart."""
SCALE_PAIRS = 50_000
TIME_BINS = 16


class Features(NamedTuple):
    """Tables from which the features of any pair of a user and an item can be read."""

    user_vectors: np.ndarray
    item_vectors: np.ndarray
    edges: np.ndarray
    """Where each dot product's columns start and end."""
    user_numbers: np.ndarray
    item_numbers: np.ndarray


@kernel
def read(features: Features, users: np.ndarray, items: np.ndarray) -> np.ndarray:
    """One row of features for each item in each user's row of `items`."""
    user_vectors, item_vectors, edges, user_numbers, item_numbers = features
    products, own = len(edges) - 1, user_numbers.shape[1]
    rows = np.empty((items.size, products + own + item_numbers.shape[1]), dtype=np.float32)
    for at, user in enumerate(users):
        for slot in range(items.shape[1]):
            row, item = at * items.shape[1] + slot, max(items[at, slot], 0)
            for product in range(products):
                total = np.float32(0)
                for column in range(np.uint64(edges[product]), np.uint64(edges[product + 1])):
                    total += user_vectors[user, column] * item_vectors[item, column]
                rows[row, product] = total
            for number in range(own):
                rows[row, products + number] = user_numbers[user, number]
            for number in range(item_numbers.shape[1]):
                rows[row, products + own + number] = item_numbers[item, number]
    return rows


def learn(log: Log, scale: Scale | None, by_time: bool, seed: int) -> Features:
    """Compute the feature tables from a log.

    Its constants only shape features that a network then weighs, and results barely move with them.
    """
    vectors = linalg.spectrum(linalg.degree_scaled(log.matrix, 0.5, 0.25), BANDS[-1], seed)
    flags = content(log)
    popularity = np.log1p(log.popularity / max(len(log), 1) * log.shape[1] * 10)
    user_numbers = [np.log1p(log.activity), _user_means(log, popularity)]
    item_numbers = [popularity, np.log1p(log.popularity), log.catalogue.genres.sum(axis=1)]
    item_numbers.append(_item_means(log, user_numbers[0]))
    pairs = [*_collaborative(log, vectors, seed), *(_lift(log.matrix, each) for each in flags)]
    if by_time:
        pairs += _trends(log)
    if scale:
        ratings = 4 * scale.unit(log.rating)
        ratings = np.nan_to_num(ratings - np.nanmean(ratings))
        user_bias, item_bias = _biases(log, ratings)
        residual = ratings - user_bias[log.user] - item_bias[log.item]
        user_numbers += [user_bias, _user_means(log, item_bias)]
        user_numbers += [mean_by(log.user, residual**2 - residual.var(), log.shape[0], 5)]
        item_numbers += [
            item_bias,
            mean_by(log.item, residual**2 - residual.var(), log.shape[1], 5),
        ]
        levels = scale.level_of(log.rating)
        habits = [levels == 0, levels == len(scale.levels) - 1, levels % 2 == 0]
        user_numbers += [
            mean_by(log.user, habit - habit.mean(), log.shape[0], 5) for habit in habits
        ]
        pairs += _opinions(log, residual, vectors, flags, item_bias, popularity)
    found = assemble(pairs, user_numbers, item_numbers, log.shape)
    _standardise(found, log, seed)
    return found


def assemble(
    pairs: Sequence[Pair],
    user_numbers: Sequence[np.ndarray],
    item_numbers: Sequence[np.ndarray],
    shape: tuple[int, int],
) -> Features:
    """The tables for these dot products and numbers, over a log of this shape."""

    def table(parts: Iterable[np.ndarray], rows: int) -> np.ndarray:
        columns = [part.reshape(rows, -1) for part in parts if part.size]
        return np.ascontiguousarray(np.hstack([np.zeros((rows, 0)), *columns], dtype=np.float32))

    return Features(
        table((users for users, _ in pairs), shape[0]),
        table((items for _, items in pairs), shape[1]),
        np.cumsum([0] + [users.shape[1] for users, _ in pairs]),
        table(user_numbers, shape[0]),
        table(item_numbers, shape[1]),
    )


def joined(first: Features, second: Features) -> Features:
    """One set of tables with the features of both."""
    edges = np.r_[first.edges, first.edges[-1] + second.edges[1:]]
    return Features(
        *(edges if a.ndim == 1 else np.hstack([a, b]) for a, b in zip(first, second, strict=True))
    )


def _standardise(features: Features, log: Log, seed: int) -> None:
    """Features grow with the log. On a common scale, what is learned on slices holds for the whole."""
    rng = np.random.default_rng(seed)
    users, items = rng.choice(log.user, SCALE_PAIRS), rng.choice(log.item, (SCALE_PAIRS, 1))
    sample = read(features, users, items)
    products, own = len(features.edges) - 1, features.user_numbers.shape[1]
    sizes = np.sqrt(np.square(sample[:, :products]).mean(axis=0))
    features.user_vectors[:] /= np.repeat(np.maximum(sizes, 1e-6), np.diff(features.edges))
    features.user_numbers[:] -= sample[:, products : products + own].mean(axis=0)


def _user_means(log: Log, item_values: np.ndarray) -> np.ndarray:
    values = item_values[log.item]
    return mean_by(log.user, values - values.mean(), log.shape[0], prior=2)


def _item_means(log: Log, user_values: np.ndarray) -> np.ndarray:
    values = user_values[log.user]
    return mean_by(log.item, values - values.mean(), log.shape[1], prior=2)


def content(log: Log) -> list[np.ndarray]:
    """Items × genres and items × periods of release, each row adding up to 1 or to nothing."""
    genres, years = log.catalogue.genres, log.catalogue.years
    dated = years[log.item][~np.isnan(years[log.item])]
    time_bins = _time_bins(years, dated) if len(dated) else genres[:, :0]
    return [genres / np.maximum(genres.sum(axis=1, keepdims=True), 1), time_bins]


def _time_bins(moments: np.ndarray, population: np.ndarray) -> np.ndarray:
    """Each moment spread over the two nearest of `TIME_BINS` quantiles of the population."""
    knots = np.quantile(population, np.linspace(0, 1, TIME_BINS))
    position = np.interp(moments, knots, np.arange(TIME_BINS))
    return np.nan_to_num(np.maximum(1 - np.abs(position[:, None] - np.arange(TIME_BINS)), 0))


def _lift(choices: sparse.csr_matrix, flags: np.ndarray) -> Pair:
    """How much more than others each user chooses each kind of item, as a log ratio."""
    counts = choices @ flags
    expected = counts.sum(axis=1, keepdims=True) * counts.sum(axis=0) / max(counts.sum(), 1)
    return np.log((counts + 1) / (expected + 1)), flags


def _bands(
    log: Log, choices: sparse.csr_matrix, vectors: np.ndarray, edges: tuple[int, ...]
) -> Iterator[Pair]:
    share = (log.popularity[:, None] + 1) / (log.popularity.mean() + 1)
    users = choices @ (vectors * share**-0.25) / np.asarray(choices.sum(axis=1) + 2.0) ** 0.5
    items = vectors * share**-0.5
    return ((users[:, a:b], items[:, a:b]) for a, b in pairwise(edges))


def _collaborative(log: Log, vectors: np.ndarray, seed: int) -> Iterator[Pair]:
    """People who chose what this user chose, by a spectrum and by a factor model."""
    yield from _bands(log, log.matrix, vectors, BANDS)
    yield linalg.alternating_least_squares(log.matrix, 32, 60, 15, sweeps=8, seed=seed)


def _trends(log: Log) -> Iterator[Pair]:
    """What was popular when the user was last there, and what people come to late in their history."""
    age = log.activity[log.user] - 1 - log.rank_within_user(by_time=True)
    time_bins = _time_bins(log.time, log.time)
    trend, _ = _lift(
        sparse.csr_matrix(
            (log.matrix.data, (log.item, np.arange(len(log)))), (log.shape[1], len(log))
        ),
        time_bins,
    )
    now = np.zeros((log.shape[0], TIME_BINS))
    now[log.user[age == 0]] = time_bins[age == 0]
    yield now, trend
    lateness = age / log.activity[log.user]
    yield (
        np.ones((log.shape[0], 1)),
        mean_by(log.item, lateness - lateness.mean(), log.shape[1], 5)[:, None],
    )


def _biases(log: Log, ratings: np.ndarray) -> Pair:
    user_bias = np.zeros(log.shape[0])
    for _ in range(4):
        item_bias = mean_by(log.item, ratings - user_bias[log.user], log.shape[1], prior=3)
        user_bias = mean_by(log.user, ratings - item_bias[log.item], log.shape[0], prior=5)
    return user_bias, item_bias


def _opinions(
    log: Log,
    residual: np.ndarray,
    vectors: np.ndarray,
    flags: list[np.ndarray],
    item_bias: np.ndarray,
    popularity: np.ndarray,
) -> Iterator[Pair]:
    """What predicts the part of a rating that the user's and the item's means leave over."""
    by_user = log.weighted(residual.astype(np.float32))
    by_item = by_user.T.tocsr()
    audience = linalg.unit_rows(vectors[:, 1:17])
    described = np.hstack([flags[0][:, :32], item_bias[:, None] * 0.7, popularity[:, None] * 0.15])
    described -= log.popularity @ described / len(log)
    yield linalg.ridge_by_row(by_user, described, 6.0), described
    yield linalg.ridge_by_row(by_user, audience, 6.0), audience
    tastes = linalg.unit_rows(
        log.matrix @ audience - log.activity[:, None] * audience[log.item].mean(axis=0)
    )
    yield tastes, linalg.ridge_by_row(by_item, tastes, 8.0)
    items = audience
    for _ in range(2):
        users = linalg.ridge_by_row(by_user, items, 12)
        items = linalg.ridge_by_row(by_item, users, 6)
    yield users, items
