"""The user model's prompts. They are short, since on a CPU every token costs training time."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from recsandbox.agents.brains.base import AgentContext
from recsandbox.agents.brains.prompting import GENRES_LENGTH, titles_of
from recsandbox.data.critique import Critique
from recsandbox.llm.local.model import Word
from recsandbox.memory.similar import most_similar

YES, NO = Word(" yes"), Word(" no")
RATING, STARS = "\nStars: ", tuple(Word(stars) for stars in "12345")
_YEAR = re.compile(r" \(.*\)$")
LISTED = 6
"""How many items of a list a critique sees."""


class Person(NamedTuple):
    """What a prompt may say of a user, or of someone who is known only from a dialogue."""

    likes: Sequence[str]
    """Genres."""
    items: np.ndarray
    """What they have chosen or named."""
    ratings: np.ndarray
    """NaN where there is none."""

    def without(self, places: np.ndarray | int) -> "Person":
        """The same person, less some of their items."""
        return Person(self.likes, np.delete(self.items, places), np.delete(self.ratings, places))


class UserPrompts:
    """Puts people, items and critiques into the user model's words. Any rating scale becomes five stars."""

    def __init__(self, mind: AgentContext, vectors: np.ndarray) -> None:
        self.mind, self.vectors, self.log, self.scale = (
            mind,
            vectors,
            mind.knowledge.log,
            mind.knowledge.scale,
        )
        self.titles = [" ".join(title.split()) for title in titles_of(mind)]
        self.genres = (
            self.log.catalogue.table["genres"]
            .str[:GENRES_LENGTH]
            .str.replace(r"[|\s]+", " ", regex=True)
            .tolist()
        )

    def person(self, user: int) -> Person:
        """A user, by all that agents know of them."""
        rows = self.log.rows_of(user)
        likes = self.mind.profiles.leanings(user)[0] if self.log.catalogue.genre_names else []
        return Person(likes, self.log.item[rows], self.log.rating[rows])

    def stars(self, ratings: np.ndarray) -> np.ndarray:
        """Ratings on the scale of 1 to 5, not rounded; NaN where there is none."""
        return 1 + 4 * np.clip(self.scale.unit(ratings), 0, 1) if self.scale else ratings * np.nan

    def question(
        self, person: Person, item: int, figures: bool = True, own: float | None = None
    ) -> str:
        """Asks whether a person would choose an item, with or without the `figures` of what others did.

        An item that is their `own` has that rating, which must not show in its figures.
        """
        similar = most_similar(self.vectors, person.items, item, self.mind.wording.similar_ratings)
        stars = self.stars(person.ratings)
        chosen = [
            _YEAR.sub("", self.titles[person.items[at]]) + _rated(stars[at], " {:.0f}")
            for at in similar
        ]
        about = [
            self.titles[item],
            self.genres[item],
            *(self._figures(item, own) if figures else ()),
        ]
        return (
            f"{self._about(person)}{f' Chose {_listed(chosen)}.' * bool(chosen)}\n"
            f"New: {', '.join(filter(None, about))}\nChosen, yes or no?"
        )

    def list_question(self, person: Person, items: np.ndarray) -> str:
        """Asks what a person wants changed about a list."""
        years, shown = self.log.catalogue.years, items[items >= 0][:LISTED]
        era = _rated(_mean(years[person.items]), " Usual year {:.0f}.")
        listed = [self.genres[item] + _rated(years[item], " {:.0f}") for item in shown]
        return (
            f"{self._about(person)}{era}\nList: {_listed(listed)}\nThey ask for more of the genre"
        )

    def words_of(self, critique: Critique) -> str:
        """A critique as the rest of that prompt's line."""
        return f" {critique.more or 'none'}, less {critique.less or 'none'}, {critique.era or 'same era'}\n"

    def critique_of(self, line: str) -> Critique:
        """Such a line as a critique. What it gets wrong is left out."""
        more, less, era = (*re.split(r", (?:less )?", line.casefold()), "", "")[:3]
        names = {name.casefold(): name for name in self.log.catalogue.genre_names}
        more, less = (each.strip(' ."') for each in (more, less))
        return Critique(
            names.get(more),
            names.get(less),
            "newer" if "newer" in era else "older" if "older" in era else None,
        )

    def _about(self, person: Person) -> str:
        likes = f" likes {' '.join(person.likes)}" * bool(person.likes)
        return f"User{likes}{_rated(_mean(self.stars(person.ratings)), ', rates {:.1f}')}."

    def _figures(self, item: int, own: float | None) -> list[str]:
        count, total, rated = self.log.popularity[item] - (own is not None), *self._ratings[:, item]
        if own is not None and not np.isnan(own):
            total, rated = total - own, rated - 1
        fame = 99 * np.log1p(count) / np.log1p(self._most_popular)
        return [
            f"popularity {fame:02.0f}",
            _rated(self.stars(np.array(total / rated if rated else np.nan)), "rated {:.1f}"),
        ]

    @cached_property
    def _most_popular(self) -> int:
        return int(self.log.popularity.max())

    @cached_property
    def _ratings(self) -> np.ndarray:
        """Each item's sum and number of ratings."""
        known = ~np.isnan(self.log.rating)
        return np.array(
            [
                np.bincount(self.log.item[known], weights, self.log.shape[1])
                for weights in (self.log.rating[known], None)
            ]
        )


def _rated(value: float | np.ndarray, form: str) -> str:
    return "" if np.isnan(value) else form.format(value)


def _mean(values: np.ndarray) -> float:
    return float(np.nanmean(values)) if np.isfinite(values).any() else np.nan


def _listed(texts: Sequence[str]) -> str:
    return "; ".join(texts)
