"""An agent in words: its persona, the items and its memories, each of bounded length."""

from collections.abc import Iterable
from functools import cached_property
from math import isnan
from typing import Any

import numpy as np

from recsandbox.agents.brains.base import AgentContext
from recsandbox.data.log import Log
from recsandbox.llm.prompts import Prompts
from recsandbox.llm.request import Question, Reply, Sentences
from recsandbox.memory.records import FACT, KIND
from recsandbox.memory.similar import most_similar
from recsandbox.memory.store import Memory
from recsandbox.support import draws

PERSONA_SAMPLE, SKIPS_SAMPLE = 25, 15
TITLE_LENGTH, GENRES_LENGTH, DESCRIPTION_LENGTH = 80, 60, 140


class Persona(Reply):
    """The model's summary of a user's taste."""

    taste: Sentences


class PromptBuilder:
    """Puts users, items and memories into words, and those into prompts."""

    def __init__(self, mind: AgentContext) -> None:
        self.mind, self.client = mind, mind.llm()
        self.prompts = Prompts(mind.wording.prompts)
        self.log, self.scale = mind.knowledge.log, mind.knowledge.scale
        self.profiles: dict[int, str | None] = {}
        """Each user in words, or None if the model could not write their persona."""

    def question(
        self, kind: str, reply: type[Reply], asker: Iterable[int], length: float = 1, **values: Any
    ) -> Question:
        """The call from template `kind` with `values`. `asker` tells equal prompts apart."""
        ends = ("low", "high", "liked_above")
        scale = self.scale and {end: format_number(getattr(self.scale, end)) for end in ends}
        parts = self.prompts.render(kind, noun=self.log.catalogue.noun, scale=scale, **values)
        return Question(kind, *parts, reply, tuple(map(int, asker)), max(length, 1))

    def meet(self, users: np.ndarray) -> np.ndarray:
        """Have personas written for any new `users`, and return which of them have one."""
        new = [user for user in np.unique(users).tolist() if user not in self.profiles]
        asked = (
            self.question(
                "persona", Persona, (), history=self._history(user), skipped=self._skipped(user)
            )
            for user in new
        )
        words = self.mind.profiles
        for user, reply in zip(new, self.client.ask(asked), strict=True):
            parts = reply and (words.character(user), reply.taste, words.habits(user))
            self.profiles[user] = parts and " ".join(filter(None, parts))
        return np.array([self.profiles[user] is not None for user in users.tolist()], bool)

    @cached_property
    def titles(self) -> list[str]:
        """Each item's title."""
        return titles_of(self.mind)

    @cached_property
    def _details(self) -> list[tuple[str, str]]:
        table, masked = self.log.catalogue.table, self.mind.wording.mask_titles
        descriptions = table["description"].str[: 0 if masked else DESCRIPTION_LENGTH]
        return list(zip(table["genres"].str[:GENRES_LENGTH], descriptions, strict=True))

    def item(self, item: int, in_full: bool = True) -> str:
        """An item's title and genres, and with `in_full` its description."""
        genres, description = self._details[item]
        return "; ".join(filter(None, (self.titles[item], genres, description * in_full)))

    def similar(self, user: int, item: int, vectors: np.ndarray) -> list[str]:
        """The user's real choices that are most like an item, with their ratings."""
        if self.mind.settings.memory not in ("both", "factual"):
            return []
        rows = self.log.rows_of(user)
        items, ratings = self.log.item[rows], self.log.rating[rows]
        places = most_similar(vectors, items, item, self.mind.wording.similar_ratings)
        return [
            ": ".join(filter(None, (self.titles[items[at]], format_number(ratings[at]))))
            for at in places
        ]

    def memories(
        self, memory: Memory, row: int, strength: np.ndarray, facts: int, feelings: int
    ) -> list[str]:
        """An agent's strongest `facts` and `feelings` as sentences, oldest first."""
        held = memory.held(row)
        is_fact = memory.records.fields[row, held, KIND] == FACT
        order = np.argsort(-strength[held], kind="stable")
        chosen = np.sort(np.r_[order[is_fact[order]][:facts], order[~is_fact[order]][:feelings]])
        return [memory.sentence(row, place, self.titles) for place in held[chosen]]

    def _history(self, user: int) -> list[dict[str, str]]:
        rows = self.log.rows_of(user)
        items, ratings = self.log.item[rows], self.log.rating[rows]
        return [
            {"text": self.item(items[at], in_full=False), "rating": format_number(ratings[at])}
            for at in _sample(user, items, PERSONA_SAMPLE)
        ]

    @cached_property
    def _skips(self) -> Log:
        shown = self.mind.impressions
        pairs = self.log.with_pairs(shown.user[~shown.watched], shown.item[~shown.watched])
        return pairs.take(self.log.find(pairs.user, pairs.item) < 0)

    def _skipped(self, user: int) -> list[str]:
        items = self._skips.item[self._skips.rows_of(user)]
        return [self.item(items[at], in_full=False) for at in _sample(user, items, SKIPS_SAMPLE)]


def titles_of(mind: AgentContext) -> list[str]:
    """Each item's title as prompts show it: cut short, or masked."""
    catalogue = mind.knowledge.log.catalogue
    if mind.wording.mask_titles:
        codes = draws.id_keys(catalogue.ids) % 100_000
        return [f"{catalogue.noun} #{code}" for code in codes.tolist()]
    return [title[:TITLE_LENGTH] for title in catalogue.titles]


def _sample(user: int, items: np.ndarray, most: int) -> np.ndarray:
    return np.argsort(draws.mix(draws.mix(0, user), items))[:most]


def format_number(value: float) -> str:
    """A rating as prompts show it; empty for NaN."""
    return "" if isnan(value) else f"{round(value, 1) if abs(value) > 1 else value:g}"
