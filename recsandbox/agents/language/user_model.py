"""A local language model that answers for users: would they choose an item, and what of a list?"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from recsandbox.agents.language.prompts import NO, RATING, STARS, YES, Person, UserPrompts
from recsandbox.data.critique import Critique
from recsandbox.llm.local.model import LocalModel

CRITIQUE_TOKENS = 20


class UserModel:
    """A `model`, tuned or not, that is asked with these `prompts`."""

    def __init__(self, model: LocalModel, prompts: UserPrompts) -> None:
        self.model, self.prompts = model, prompts

    def judge(
        self, people: Sequence[Person], items: Sequence[int], figures: bool = True
    ) -> tuple[np.ndarray, np.ndarray]:
        """For each person and their item: the log-odds of "yes", and a logit for each level of the scale."""
        asked = [
            self.prompts.question(person, item, figures)
            for person, item in zip(people, items, strict=True)
        ]
        logits = self.model.odds(asked, (YES, NO), (YES, RATING), STARS)
        stars, shares = self._levels
        by_level = logits[:, 2:][:, stars] + np.log(shares)
        return logits[:, 0] - logits[:, 1], by_level - by_level.max(
            axis=1, keepdims=True, initial=-np.inf
        )

    def critique(self, people: Sequence[Person], lists: np.ndarray) -> list[Critique]:
        """What each person wants changed about their row of `lists`."""
        asked = [
            self.prompts.list_question(person, items)
            for person, items in zip(people, lists, strict=True)
        ]
        return [self.prompts.critique_of(line) for line in self.model.lines(asked, CRITIQUE_TOKENS)]

    @cached_property
    def shifts(self) -> np.ndarray:
        """For each user, the real log-odds of choosing an item. The model learned on an even mix."""
        mind, log = self.prompts.mind, self.prompts.log
        if mind.sees_impressions:
            rate = mind.impressions.watched.mean()
            return np.full(log.shape[0], np.log(rate / (1 - rate)))
        share = mind.knowledge.known_share
        ahead = np.maximum(log.activity, 1) * max(1 - share, 0.01) / share
        return np.log(ahead / np.maximum(log.shape[1] - log.activity - ahead, 1))

    @cached_property
    def _levels(self) -> tuple[np.ndarray, np.ndarray]:
        """Each level's number of stars, from 0, and its share of the ratings with that number."""
        if not (scale := self.prompts.scale):
            return np.zeros(0, int), np.zeros(0)
        ratings = self.prompts.log.rating
        counts = (
            np.bincount(scale.level_of(ratings[~np.isnan(ratings)]), minlength=len(scale.levels))
            + 1
        )
        stars = np.rint(self.prompts.stars(scale.levels)).astype(int) - 1
        return stars, counts / np.bincount(stars, counts)[stars]
