"""The features of the response model: from what users chose, and from how they answered impressions."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse, special

from recsandbox.agents.response import regression
from recsandbox.agents.response.regression import Inputs
from recsandbox.agents.taste import features as taste
from recsandbox.agents.taste.features import Features, Pair
from recsandbox.data import linalg
from recsandbox.data.catalogue import Catalogue
from recsandbox.data.impressions import Impressions
from recsandbox.data.log import Log
from recsandbox.data.readers import parsing
from recsandbox.data.readers.columns import plain
from recsandbox.data.split import Knowledge
from recsandbox.data.text_columns import TEXT

FEWEST_CHOICES = 200
MOST_ATTRIBUTES = 16
KNOTS = 5
RANK, AFFINITIES = 16, 6
BANDS = (0, 1, 2, 4, 8, 16, 32)


class Attributes(NamedTuple):
    """The item table's further columns."""

    flags: np.ndarray
    """Items × flags: the genres, and each numeric column spread over `KNOTS` of its quantiles."""
    categories: list[np.ndarray]
    """For each other column, such as the author, the number of each item's value."""

    @classmethod
    def of(cls, catalogue: Catalogue) -> "Attributes":
        """The attributes in a catalogue's table."""
        table = catalogue.table.iloc[:, 4 : 4 + MOST_ATTRIBUTES].assign(year=catalogue.years)
        flags, categories = [catalogue.genres], []
        for name in table:
            cells = parsing.as_typed(table[name].astype(TEXT))
            if not pd.api.types.is_numeric_dtype(cells):
                dates = pd.to_datetime(
                    cells.astype(TEXT), format="ISO8601", errors="coerce", utc=True
                )
                cells = dates if dates.count() == cells.count() else cells
            is_label = isinstance(cells.dtype, pd.CategoricalDtype) or plain(name).endswith("id")
            if is_label and 1 < cells.nunique() < 0.9 * cells.count():
                categories.append(pd.factorize(cells, sort=True)[0] + 1)
            elif not is_label and cells.nunique() > 1:
                along = cells.rank(pct=True).to_numpy(float, na_value=np.nan)[:, None] * (KNOTS - 1)
                flags.append(np.nan_to_num(np.maximum(1 - np.abs(along - np.arange(KNOTS)), 0)))
        return cls(np.hstack(flags), categories)


class Signals(NamedTuple):
    """Features from choices and from content, which no impression's answer changes."""

    features: Features
    """The signals, and then the items' flags."""
    mean: np.ndarray
    spread: np.ndarray
    """Of each signal, over the impressions."""

    @classmethod
    def of(
        cls, choices: Log, knowledge: Knowledge, flags: np.ndarray, rows: Impressions, seed: int
    ) -> "Signals":
        """Those for these impressions. `choices` must hold none of their answers."""
        found, rng = _of_choices(choices, knowledge, flags, seed), np.random.default_rng(seed)
        some = rng.integers(len(rows), size=taste.SCALE_PAIRS)
        anyone, anything = (
            rng.integers(size, size=len(some), dtype=np.int32) for size in choices.shape
        )
        shown, uniform = (
            taste.read(found, users, items[:, None])[:, : -flags.shape[1] or None]
            for users, items in ((rows.user[some], rows.item[some]), (anyone, anything))
        )
        # A signal that hardly varies among the impressions may still vary on pages.
        spread = np.maximum(shown.std(axis=0), uniform.std(axis=0) / 4 + 1e-3)
        return cls(found, shown.mean(axis=0), spread)

    def read(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        """Each pair's standardised signals, their parts beyond ±1 on each side, and its flags.

        Recommenders pick from the tails, where a signal may count for more or less than in the middle.
        Until the data says, it counts for half.
        """
        found = taste.read(self.features, users, items)
        signals, flags = found[:, : len(self.mean)], found[:, len(self.mean) :]
        scores = (signals - self.mean) / self.spread
        above, below = np.maximum(scores - 1, 0), np.minimum(scores + 1, 0)
        return np.hstack([scores - (above + below) / 2, above, below, flags])


def _of_choices(choices: Log, knowledge: Knowledge, flags: np.ndarray, seed: int) -> Features:
    content = taste.assemble([], [], list(flags.T), choices.shape)
    if len(choices) < FEWEST_CHOICES:
        return content
    scale = None if np.isnan(choices.rating).all() else knowledge.scale
    learned = taste.learn(
        choices, scale, knowledge.by_time and choices.has_times and np.ptp(choices.time) > 0, seed
    )
    active, popular = (
        np.log1p(counts) - np.log1p(counts).mean()
        for counts in (choices.activity, choices.popularity)
    )
    # Unlike the taste model's, this spectrum is of the plain matrix, so popular items weigh most.
    items = linalg.spectrum(choices.matrix, BANDS[-1], seed)
    users = choices.matrix @ items / np.sqrt(choices.activity + 1)[:, None]
    pairs = [(users[:, start:end], items[:, start:end]) for start, end in pairwise(BANDS)]
    pairs.append((active[:, None], popular[:, None]))
    more = taste.assemble(pairs, [active**2], [popular**2], choices.shape)
    return taste.joined(taste.joined(learned, more), content)


class Answers(NamedTuple):
    """What earlier impressions say of each user and item."""

    features: Features
    user_errors: np.ndarray
    item_errors: np.ndarray
    """The standard errors of the users' and of the items' offsets."""
    shared_errors: np.ndarray
    """Each item's part in an error that moves all of their offsets together."""


def of_answers(
    rows: Impressions,
    outcome: np.ndarray,
    odds: np.ndarray,
    choices: Log,
    attributes: Attributes,
    seed: int,
) -> Answers:
    """Features from what these rows' `outcome` adds to the log-`odds` that choices and content gave."""
    users, items = choices.shape
    item_groups = [*attributes.categories, np.arange(items)]
    sides = [rows.user, *(groups[rows.item] for groups in item_groups)]
    sizes = [users, *(groups.max() + 1 for groups in item_groups)]
    found, errors = [np.zeros(size) for size in sizes], [np.zeros(0)] * len(sizes)
    shared = errors.copy()
    for _ in range(3):
        for at, (groups, size) in enumerate(zip(sides, sizes, strict=True)):
            chance, old = special.expit(odds), found[at][groups]
            information = chance * (1 - chance)
            found[at], errors[at], shared[at] = regression.offsets(
                groups, size, outcome - chance + information * old, information
            )
            odds = odds + found[at][groups] - old
    item_offset, item_variance, item_shared = (
        np.sum([each[groups] for each, groups in zip(parts[1:], item_groups, strict=True)], axis=0)
        for parts in (found, [error**2 for error in errors], shared)
    )
    shown = [
        np.bincount(side, minlength=size) for side, size in ((rows.user, users), (rows.item, items))
    ]
    user_share, item_share = (np.log1p(counts / max(counts.mean(), 1e-9)) for counts in shown)
    pairs = _affinities(rows, outcome - special.expit(odds), choices, attributes.flags, seed)
    numbers = [item_offset, item_share, _age(rows, items)]
    return Answers(
        taste.assemble(pairs, [found[0], user_share], numbers, choices.shape),
        errors[0],
        item_variance**0.5,
        item_shared,
    )


def read(
    signals: np.ndarray, answers: Features, users: np.ndarray, items: np.ndarray
) -> np.ndarray:
    """These pairs' `signals`, as `Signals.read` gives them, and then their features from answers."""
    return np.hstack([signals, taste.read(answers, users, items)])


def grouped(found: np.ndarray, signals: int, flags: int) -> list[Inputs]:
    """Features as `read` gives them, or the signals and flags alone, in groups that share a prior."""
    # The last five are the user's offset and exposure, the item's offset, and its exposure and age.
    groups = np.hsplit(found, np.cumsum([signals, 2 * signals, flags, AFFINITIES, 1, 1, 1]))
    return [
        Inputs(values, usual)
        for values, usual in zip(groups, (0, 0, 0, 0, 1, 0, 1, 0), strict=True)
    ]


def personal_columns(signals: Signals, flags: int) -> list[list[int]]:
    """For each feature that matches users with items, its columns among those that `read` gives."""
    count, products = len(signals.mean), len(signals.features.edges) - 1
    of_choices = [[at, count + at, 2 * count + at] for at in range(products)]
    return of_choices + [[3 * count + flags + at] for at in range(AFFINITIES)]


def _age(rows: Impressions, items: int) -> np.ndarray:
    """From 0 for an item that is new to the log, to 1 for one that was there from the start."""
    first, dated = np.full(items, np.inf), ~np.isnan(rows.time)
    np.minimum.at(first, rows.item[dated], rows.time[dated])
    if not dated.any() or not (span := np.ptp(rows.time[dated])):
        return np.zeros(items)
    return np.sqrt(np.maximum(rows.time[dated].max() - first, 0) / span)


def _affinities(
    rows: Impressions, residual: np.ndarray, choices: Log, flags: np.ndarray, seed: int
) -> list[Pair]:
    """Each user's taste for kinds of item, each item's for kinds of user, and what they were shown."""

    def matrix(values: np.ndarray) -> sparse.csr_matrix:
        return sparse.csr_matrix((values.astype(np.float32), (rows.user, rows.item)), choices.shape)

    by_user, shown = matrix(residual), matrix(np.ones(len(rows)))
    by_item, chosen = by_user.T.tocsr(), choices.matrix + matrix(rows.watched)
    audience, latent = (
        linalg.spectrum(linalg.degree_scaled(each, 0.5, 0.5), rank, seed)
        for each, rank in ((chosen, RANK + 1), (by_user, RANK // 2))
    )
    audience = linalg.unit_rows(audience[:, 1:])
    tastes = linalg.unit_rows(chosen @ audience)
    latent *= np.sqrt(len(latent) / RANK)
    for _ in range(2):
        factors = linalg.ridge_by_row(by_user, latent, 4)
        latent = linalg.ridge_by_row(by_item, linalg.unit_rows(factors), 4)
        latent /= max(np.sqrt(np.square(latent).sum(axis=1).mean()), 1e-9)
    offered = shown @ audience
    offered = linalg.unit_rows(
        offered - shown.sum(axis=1).A * offered.sum(axis=0) / max(len(rows), 1)
    )
    return [
        ((by_user @ flags) / (shown @ flags + 8), flags),
        (linalg.ridge_by_row(by_user, audience, 4), audience),
        (tastes, linalg.ridge_by_row(by_item, tastes, 4)),
        (linalg.ridge_by_row(by_user, latent, 4), latent),
        (tastes, audience),
        (offered, audience),
    ]
