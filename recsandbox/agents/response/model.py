"""The fitted response model: the chance that a user watches an item if shown it, and then likes it."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import special

from recsandbox.agents.behaviour.examination import Curves
from recsandbox.agents.behaviour.leaving import ExitRule
from recsandbox.agents.response import features, situation
from recsandbox.agents.response.drift import ResponseDrift
from recsandbox.agents.response.features import Signals
from recsandbox.agents.response.selection import Basis, Exposure
from recsandbox.agents.taste.features import Features
from recsandbox.agents.taste.model import TasteModel
from recsandbox.agents.taste.network import layer
from recsandbox.data.impressions import Impressions
from recsandbox.data.linalg import blocks
from recsandbox.data.split import Knowledge
from recsandbox.memory.records import Recent
from recsandbox.support.storage import Arrays, cached_arrays, code_digest, digest, unpacked


class Predictor(NamedTuple):
    """A logistic regression on the features of a pair, with how unsure it is."""

    answers: Features
    weights: np.ndarray
    """An intercept, and one for each feature."""
    root: np.ndarray
    """The Cholesky factor of their covariance."""
    user_errors: np.ndarray
    item_errors: np.ndarray
    shared_errors: np.ndarray
    """Those of the users' and of the items' offsets, as in `Answers`."""

    def errors(
        self, found: np.ndarray, users: np.ndarray, items: np.ndarray, pulls: np.ndarray
    ) -> np.ndarray:
        """Figures × sources of error, for figures that move by `pulls` for each pair's unit of log-odds."""
        return np.hstack([
            np.c_[pulls.sum(axis=1), pulls @ found] @ self.root,
            pulls @ self.shared_errors[items, None],
            *(
                [np.bincount(rows, each, len(errors)) * errors for each in pulls]
                for rows, errors in ((users, self.user_errors), (items, self.item_errors))
            ),
        ])  # fmt: skip


class Watching(NamedTuple):
    """The model of watching. Its predictor's last feature is the pair's rarity in the log."""

    predictor: Predictor
    effects: np.ndarray
    """What each value of the context, the position and the page adds to the log-odds."""
    exposure: Exposure
    logged_weights: np.ndarray
    logged_effects: np.ndarray
    """The same model with no correction, which predicts responses to what the logger chooses."""
    hidden_skill: np.ndarray
    """The fall in log-odds with each unit of rarity, if the logger knew as much again as is visible."""
    unseen_skill: np.ndarray
    """The standard error, in log-odds, on the lists of a ranker that knows what the features lack."""


@dataclass(eq=False)
class ResponseModel:
    """Predicts responses to what is shown, and holds what else the impressions teach."""

    signals: Signals
    watching: Watching
    liking: Predictor | None
    taste: TasteModel | None
    """It rates where the ratings are in a choice log, and not in the impressions."""
    level_odds: np.ndarray
    """Two rows: each rating's log share among the liked or among the others, and 1 if it is liked."""
    aligned_above: np.ndarray
    """For each user, the log-odds of what they were usually shown."""
    examination: Curves | None
    exit: ExitRule | None
    basis: Basis
    correction: float
    """The assumed fall in log-odds with each unit of rarity."""
    impressions: int
    drift: ResponseDrift | None

    @classmethod
    def fit(
        cls,
        knowledge: Knowledge,
        rows: Impressions,
        taste: TasteModel | None,
        hidden_selection: float,
        seed: int,
    ) -> Self:
        """The model for these impressions and what else agents know, from the cache if it is there."""

        def learn() -> Arrays:
            from recsandbox.agents.response import training

            return training.fit(knowledge, rows, seed)

        scale = knowledge.scale
        inputs = knowledge.log.digest, rows.digest, scale and scale.liked_above, knowledge.by_time
        arrays = cached_arrays(
            digest(inputs, seed, code_digest("agents", "data", "support")), learn
        )
        watching = unpacked("watching", Watching, arrays)
        return cls(
            unpacked("signals", Signals, arrays), watching, unpacked("liking", Predictor, arrays),
            taste, _level_odds(knowledge), arrays["usual_odds"], unpacked("examination", Curves, arrays),
            unpacked("exit", ExitRule, arrays), Basis.of(rows),
            hidden_selection * float(watching.hidden_skill), len(rows),
            unpacked("drift", ResponseDrift, arrays),
        )  # fmt: skip

    def predict(
        self, users: np.ndarray, items: np.ndarray, recent: Recent | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The log-odds of watching, and a logit for each rating, for each user's row of items.

        `recent` is what each has just done. By default it is what they usually do.
        """
        known = self.signals.read(users, items)
        odds = self._watch(features.read(known, self.watching.predictor.answers, users, items))[0]
        if self.drift and recent is not None:
            odds += self.drift.shift(users, items, recent.watches)
        if self.taste:
            return odds[:, None], self.taste.predict(users, items, recent)[1]
        liked = np.zeros((len(odds), 1), np.float32)
        if self.liking:
            liked = layer(
                features.read(known, self.liking.answers, users, items), self._like_head, -np.inf
            )
        return odds[:, None], self.level_odds[0] + liked * self.level_odds[1]

    @property
    def moves(self) -> bool:
        """Whether recent watches change its chances."""
        return self.drift is not None

    def chances(
        self, users: np.ndarray, items: np.ndarray, shift: np.ndarray | float = 0
    ) -> tuple[np.ndarray, np.ndarray]:
        """For each pair, the chance of watching with `shift` added to its log-odds, and then of liking."""
        odds, liked = np.zeros((2, len(users)))
        for block in self._blocks(len(users)):
            watch, ratings = self.predict(users[block], items[block, None])
            odds[block] = watch[:, 0]
            if ratings.size:
                liked[block] = special.softmax(ratings, axis=1) @ self.level_odds[1]
        return special.expit(odds + shift), liked

    def place_shift(self, shown: pd.DataFrame, page_size: int) -> np.ndarray:
        """What its page and slot add to the log-odds of each simulated impression, if that was learned."""
        page, slot = (shown[column].to_numpy() - 1 for column in ("page", "slot"))
        if self.examination is None:
            return np.zeros(len(page))
        return self.examination.shifts(np.arange(1, page.max(initial=0) + 2), page_size)[page, slot]

    def situation_shift(self, rows: Impressions) -> np.ndarray:
        """What each logged impression's context and position add to its log-odds on a page."""
        return situation.shifts(self.watching.effects, rows)

    def logged_shift(self, rows: Impressions) -> np.ndarray:
        """What each one's situation adds, together with the fact that the logger chose it."""
        model, found = self.watching, np.zeros(len(rows))
        for block in self._blocks(len(rows)):
            some = self._features(model.predictor, rows.user[block], rows.item[block])
            odds, exposure = self._watch(some)
            inputs = np.c_[np.ones(len(some)), some, model.exposure.rarity(exposure)]
            found[block] = inputs @ model.logged_weights - odds
        found += situation.shifts(model.logged_effects, rows)
        return np.where(rows.random, self.situation_shift(rows), found)

    def exposure(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        """For each pair, the log of how much likelier than chance the log is to show it."""
        found = (
            self._features(self.watching.predictor, users[b], items[b])
            for b in self._blocks(len(users))
        )
        return np.concatenate([np.zeros(0), *(self._watch(each)[1] for each in found)])

    def is_supported(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        """Whether each pair is of a kind that the log shows often enough to learn from."""
        return self.exposure(users, items) >= self.watching.exposure.floor

    def errors(
        self, users: np.ndarray, items: np.ndarray, watch: np.ndarray, like: np.ndarray
    ) -> np.ndarray:
        """Figures × independent sources: how far a standard error of each source moves each figure.

        `watch` and `like` are figures × pairs: how far a figure moves for a unit of each pair's log-odds.
        """
        predictor = self.watching.predictor
        found = self._features(predictor, users, items)
        exposure = self._watch(found)[1]
        rarity = self.watching.exposure.rarity(exposure)
        parts = [predictor.errors(np.c_[found, rarity], users, items, watch)]
        # The interval of an assumed correction runs from none to twice as much.
        parts.append((watch @ rarity)[:, None] * self.correction / 2)
        # Past all that the log shows, responses may rise or fall with exposure, at up to one for one.
        beyond = np.maximum(self.watching.exposure.edge - exposure, 0)
        parts.append((watch @ beyond)[:, None] / 2)
        if self.liking:
            parts.append(
                self.liking.errors(self._features(self.liking, users, items), users, items, like)
            )
        return np.hstack(parts)

    def _features(self, predictor: Predictor, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        return features.read(
            self.signals.read(users, items[:, None]), predictor.answers, users, items[:, None]
        )

    def _watch(self, found: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        odds, exposure = layer(found, self._heads, -np.inf).T
        slope = self.watching.predictor.weights[-1] - self.correction
        return (odds + slope * self.watching.exposure.rarity(exposure)).astype(np.float32), exposure

    @cached_property
    def _heads(self) -> np.ndarray:
        return _layer_of(self.watching.predictor.weights[:-1], self.watching.exposure.weights)

    @cached_property
    def _like_head(self) -> np.ndarray:
        assert self.liking
        return _layer_of(self.liking.weights)

    def _blocks(self, rows: int) -> list[slice]:
        return list(blocks(rows, len(self._heads)))


def _layer_of(*weights: np.ndarray) -> np.ndarray:
    """Regressions' weights as a network's layer, which gives a row the same bits in any batch."""
    return np.roll(np.stack(weights, axis=1, dtype=np.float32), -1, axis=0)


def _level_odds(knowledge: Knowledge) -> np.ndarray:
    scale, ratings = knowledge.scale, knowledge.log.rating
    if scale is None:
        return np.zeros((2, 0), np.float32)
    is_liked = scale.levels > scale.liked_above
    counts = np.bincount(scale.level_of(ratings[~np.isnan(ratings)]), minlength=len(is_liked)) + 0.5
    shares = counts / np.where(is_liked, counts[is_liked].sum(), counts[~is_liked].sum())
    return np.array([np.log(shares), is_liked], np.float32)
