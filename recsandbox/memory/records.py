"""The kinds of record, and how each reads as a sentence. Sentences are made only when read."""

from math import isnan
from typing import NamedTuple

import numpy as np

FACT, EMOTION, REFLECTION = 0, 1, 2

FIELDS = 8
ROUND, PAGE, TIME, KIND, IMPORTANCE = range(5)
"""Fields of every record. Time counts the pages seen in all rounds."""
ITEM, WATCHED, RATING = range(5, 8)
"""The remaining fields of a fact."""
SATISFACTION, BOREDOM, FATIGUE = range(5, 8)
"""The remaining fields of an emotion or a reflection, each from 0 to 1."""


class Retention(NamedTuple):
    """How records are weighed and how they fade. The `assumptions` of a config describe each."""

    decay: float
    reflection_decay: float
    rest_pages: float
    skip_importance: float
    mood_carryover: float


class Records(NamedTuple):
    """A shard's records as arrays. Once an agent's places are full, a new record replaces its oldest."""

    clock: np.ndarray
    """Each agent's current round, page and time, which stamp what it writes."""
    written: np.ndarray
    """How many records each agent has ever written."""
    ids: np.ndarray
    """Agents × places: each record's embedding, as its id in the FAISS index."""
    fields: np.ndarray
    """Agents × places × `FIELDS`."""


class Recent(NamedTuple):
    """What agents remember having just done. Each has a row, latest first, with -1 for no item."""

    watches: np.ndarray
    """Their users' real ones at first, and then their own."""
    shown: np.ndarray
    """The last items of this session."""
    skipped: np.ndarray
    """For each of those, the chance that it had of being watched if it was skipped, and else -1."""

    @classmethod
    def of(cls, watches: np.ndarray, slots: int = 0) -> "Recent":
        """These watches, at the start of a session, with room for `slots` of its items."""
        shape = len(watches), slots
        return cls(watches, np.full(shape, -1, np.int32), np.zeros(shape, np.float32))

    def take(self, rows: np.ndarray) -> "Recent":
        """Those of some of the agents."""
        return Recent(self.watches[rows], self.shown[rows], self.skipped[rows])


def fact_sentence(title: str, watched: bool, rating: float) -> str:
    """A factual record in words."""
    if not watched:
        return f"I skipped {title}."
    return f"I watched {title}." if isnan(rating) else f"I watched {title} and gave it {rating:g}."


def emotion_sentence(page: int, satisfaction: float, boredom: float, fatigue: float) -> str:
    """An emotional record in words."""
    return f"After page {page} I felt {feelings(satisfaction, boredom, fatigue)}."


def reflection_sentence(visit: int, satisfaction: float, boredom: float, fatigue: float) -> str:
    """A reflection in words."""
    return f"Looking back, visit {visit} left me {feelings(satisfaction, boredom, fatigue)}."


def feelings(satisfaction: float, boredom: float, fatigue: float) -> str:
    """Three emotions in a few words."""
    mood = ("let down", "unmoved", "pleased", "delighted")[min(int(satisfaction * 4), 3)]
    return " and ".join([mood] + ["bored"] * int(boredom > 0.5) + ["tired"] * int(fatigue > 0.5))
