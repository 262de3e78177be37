"""Held-out questions for a user model: scoring items, rating them and critiquing lists."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import special

from recsandbox.agents.language.prompts import LISTED
from recsandbox.agents.language.user_model import UserModel
from recsandbox.data.critique import WANTED, Critique, contrast
from recsandbox.experiments.audit import prediction
from recsandbox.experiments.evaluation import sampling
from recsandbox.experiments.evaluation.estimates import Estimate
from recsandbox.experiments.simulation.context import Lab
from recsandbox.support import draws
from recsandbox.support.errors import DataError

MOST_LISTS, CANDIDATES = 100, 300
OWN, UNIFORM, POPULAR = "own", "uniform", "by popularity"


class Exam:
    """For up to `count` users: an item of theirs from test, distractors, and for some a list to critique."""

    def __init__(self, lab: Lab, count: int) -> None:
        self.lab, self.known, split = lab, lab.mind.knowledge.log, lab.split
        order, self.rng = lab.population.order, draws.generator(lab.config.seed, "exam")
        self.users = np.sort(
            order[(split.test.activity[order] > 0) & (self.known.activity[order] > 0)][:count]
        ).astype(np.int32)
        if len(self.users) < 2:
            raise DataError(
                "Under two users have both known and test items, so a "
                "model cannot be measured. Change data.split."
            )

    def of_model(self, model: UserModel, also_without_figures: bool = False) -> dict[str, Estimate]:
        """A user model's scores, by metric."""
        pairs, person = self._pairs, model.prompts.person
        people, items = [person(user) for user in pairs["user"]], pairs["item"].tolist()
        found = self._scores(*model.judge(people, items))
        if also_without_figures:
            rows = np.flatnonzero(pairs["kind"] != POPULAR)
            odds, _ = model.judge(
                [people[at] for at in rows], [items[at] for at in rows], figures=False
            )
            found["auc_titles_alone"] = prediction.auc(self.lab, pairs.iloc[rows], odds)
        if self.known.catalogue.genre_names:
            found |= self._agreement(
                model.critique([person(user) for user in self.users[:MOST_LISTS]], self._lists)
            )
        return found

    def of_popularity(self) -> dict[str, Estimate]:
        """The scores of a guess from the item alone: how often it is chosen, and its mean rating."""
        chances, items = prediction.item_chances(self.lab), self._pairs["item"].to_numpy()
        ratings = self.known.naive_ratings[items] if self.lab.split.scale else None
        return self._scores(chances[items], expected=ratings) | self._wanting(
            np.tile(self._famous[:WANTED], (len(self._lists), 1))
        )

    def of_fitted(self, shifts: np.ndarray) -> dict[str, Estimate]:
        """The fitted brain's scores. Its odds lose the `shifts` for activity, which say nothing in
        an even mix."""
        model, pairs, users = (
            self.lab.responses or self.lab.mind.taste,
            self._pairs,
            self.users[:MOST_LISTS],
        )
        odds, logits = model.predict(pairs["user"].to_numpy(), pairs[["item"]].to_numpy(np.int32))
        items = np.tile(self._famous, (len(users), 1))
        liking = model.predict(users, items)[0].reshape(items.shape)
        liking[self.known.consumed.find(users[:, None], items) >= 0] = -np.inf
        wanted = np.take_along_axis(items, np.argsort(-liking, axis=1)[:, :WANTED], axis=1)
        return self._scores(odds[:, 0] - shifts[pairs["user"]], logits) | self._wanting(wanted)

    @cached_property
    def _pairs(self) -> pd.DataFrame:
        split, seed, users = self.lab.split, self.lab.config.seed, self.users
        chosen, popularity, one = (
            split.train + split.held_out,
            self.known.popularity,
            np.ones(len(users), int),
        )
        items = {OWN: sampling.own_items(split.test, users, 1, seed)}
        if self.lab.responses and len(
            split.shown[2]
        ):  # an item that was never shown was not turned down
            skips = chosen.with_pairs(split.shown[2].user, split.shown[2].item)
            items[UNIFORM] = sampling.own_items(
                skips.take(chosen.find(skips.user, skips.item) < 0), users, 1, seed
            )
        else:
            for kind, weights in ((UNIFORM, popularity > 0), (POPULAR, popularity)):
                items[kind] = sampling.other_items(chosen, users, one, 1.0 * weights, self.rng)
        pairs = pd.concat(
            [
                pd.DataFrame({"kind": kind, "user": users, "item": each.max(axis=1, initial=-1)})
                for kind, each in items.items()
            ],
            ignore_index=True,
        ).query("item >= 0")
        real = split.test.ratings_of(pairs["user"].to_numpy(), pairs["item"].to_numpy())
        return pairs.assign(chosen=pairs["kind"] == OWN, real=real)

    @cached_property
    def _famous(self) -> np.ndarray:
        return np.argsort(-self.known.popularity, kind="stable")[:CANDIDATES].astype(np.int32)

    @cached_property
    def _lists(self) -> np.ndarray:
        rng, shares = (
            draws.generator(self.lab.config.seed, "lists"),
            self.known.popularity / len(self.known),
        )
        return rng.choice(len(shares), (len(self.users[:MOST_LISTS]), LISTED), p=shares)

    def _scores(
        self, odds: np.ndarray, logits: np.ndarray | None = None, expected: np.ndarray | None = None
    ) -> dict[str, Estimate]:
        pairs, scale, found = self._pairs, self.lab.split.scale, {}
        for name, kind in (("auc", UNIFORM), ("auc_popular", POPULAR)):
            if (pairs["kind"] == kind).any():
                rows = pairs["kind"].isin([OWN, kind]).to_numpy()
                found[name] = prediction.auc(self.lab, pairs[rows], odds[rows])
        if scale:
            guesses = (
                special.softmax(logits, axis=1) @ scale.levels if expected is None else expected
            )
            found["rmse"] = prediction.rmse(self.lab, pairs, guesses)
        return found

    def _wanting(self, wanted: np.ndarray) -> dict[str, Estimate]:
        catalogue = self.known.catalogue
        return (
            self._agreement(contrast(catalogue, wanted, self._lists))
            if catalogue.genre_names
            else {}
        )

    def _agreement(self, critiques: Sequence[Critique]) -> dict[str, Estimate]:
        """The share of the user's test items with the genre that is asked for, less the list's share."""
        catalogue, users, test = self.known.catalogue, self.users[:MOST_LISTS], self.lab.split.test
        gaps = (test.matrix[users] @ catalogue.genres) / test.activity[
            users, None
        ] - catalogue.genres[self._lists].mean(axis=1)
        gains = [
            gap[catalogue.genre_names.index(each.more)] if each.more else 0
            for gap, each in zip(gaps, critiques, strict=True)
        ]
        return {"critique_gain": self.lab.mean(gains, users)}
