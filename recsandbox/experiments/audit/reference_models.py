"""A fixed panel of recommenders, good, bad and odd, for the agents to rank."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from recsandbox.agents.response.model import ResponseModel
from recsandbox.agents.taste.model import TasteModel
from recsandbox.data import linalg
from recsandbox.data.log import Log
from recsandbox.experiments.simulation.context import Lab
from recsandbox.recommenders.adapters.scores import ScoringPolicy
from recsandbox.recommenders.models.baselines import Random
from recsandbox.recommenders.policy import Policy
from recsandbox.recommenders.spec import RecommenderSpec

BUILT_INS = ("random", "popular", "itemknn", "als", "mf", "multvae", "lightgcn")
TASTE = "taste model fitted on train"
OWN_TASTE, ORACLE = "agents' own taste model", "als given half of test"

Members = dict[str, Callable[[], Policy]]


def members(lab: Lab) -> Members:
    """The panel's recommenders by name, each as a function that fits it on train."""

    def fitted(use: str, **options: Any) -> Policy:
        return lab.fit(RecommenderSpec.parse({"use": use} | options))

    def altered(use: str, noise: float = 0, niche: float = 0) -> Policy:
        return ScoringPolicy(
            use, _Altered(fitted(use), noise, niche, lab.config.seed), lab.split.train
        )

    return {
        **{name: partial(fitted, name) for name in BUILT_INS},
        **{
            f"{name}, 3 epochs": partial(fitted, name, epochs=3)
            for name in ("mf", "multvae", "lightgcn")
        },
        "als, noisy": partial(altered, "als", noise=0.5),
        "als, very noisy": partial(altered, "als", noise=1.5),
        "lightgcn, noisy": partial(altered, "lightgcn", noise=0.7),
        "als, niche": partial(altered, "als", niche=0.3),
        "multvae, niche": partial(altered, "multvae", niche=0.6),
        TASTE: partial(_taste, lab, "train"),
    }


def probes(lab: Lab) -> Members:
    """Two recommenders that know more than train: the agents' taste model, and one that has seen test."""

    def oracle() -> Policy:
        als, test = lab.fit(RecommenderSpec.parse("als")), lab.split.test
        half = test.take(test.rank_within_user(False, lab.config.seed + 3) % 2 == 0)
        return ScoringPolicy(ORACLE, _Altered(als, 0, 0, 0, half), lab.split.train)

    return {OWN_TASTE: partial(_taste, lab, lab.config.agents.knows), ORACLE: oracle}


def _taste(lab: Lab, knows: Any) -> Policy:
    mind = replace(lab.mind, knowledge=lab.split.knowledge(knows))
    taste = mind.responses or mind.taste
    return ScoringPolicy("taste model", _TasteScores(taste, lab.split.train), lab.split.train)


class _TasteScores:
    def __init__(self, taste: TasteModel | ResponseModel, log: Log) -> None:
        self.taste, self.log = taste, log

    def score(self, user_ids: Sequence[Any]) -> np.ndarray:
        users, width = self.log.user_ids.get_indexer(user_ids).astype(np.int32), self.log.shape[1]
        scores = np.empty((len(users), width), np.float32)
        for block in linalg.blocks(len(users), width, cells=1 << 16):
            items = np.tile(np.arange(width, dtype=np.int32), (len(users[block]), 1))
            scores[block] = self.taste.predict(users[block], items)[0].reshape(items.shape)
        return scores


class _Altered:
    """A model's standardised scores, with noise, without the catalogue's head, or with `leaked` rows first."""

    def __init__(
        self, policy: Any, noise: float, niche: float, seed: int, leaked: Log | None = None
    ) -> None:
        self.model, self.noise, self.leaked, self.random = (
            policy.model,
            noise,
            leaked,
            Random(seed + 1),
        )
        self.random.fit(policy.log)
        order = np.argsort(-policy.log.popularity, kind="stable")
        self.head = order[policy.log.popularity[order].cumsum() < niche * len(policy.log)]

    def score(self, user_ids: Sequence[Any]) -> np.ndarray:
        scores = self.model.score(user_ids)
        scores = scores / np.maximum(scores.std(axis=1, keepdims=True), 1e-9)
        scores -= self.noise * np.log(1e-9 - np.log1p(-self.random.score(user_ids)))  # Gumbel noise
        scores[:, self.head] -= 1000
        if self.leaked is not None:
            scores += (
                1000 * self.leaked.matrix[self.leaked.user_ids.get_indexer(user_ids)].toarray()
            )
        return scores
