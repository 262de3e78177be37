"""Real dialogues as exchanges, and finding the ones that are most like a new situation."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import faiss
import numpy as np
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer

from recsandbox.data.linalg import unit_rows
from recsandbox.data.readers.dialogues import Dialogue

LONGEST_TURN, DIMENSIONS = 160, 64


class Situation(NamedTuple):
    """What a user has before their `turn`, counted from 1: their own last words, and the reply to those."""

    turn: int = 1
    said: str = ""
    reply: str = ""


class Exchange(NamedTuple):
    """A situation, and what a real user then said; None if they left."""

    situation: Situation
    utterance: str | None


def exchanges(dialogue: Dialogue) -> Iterator[Exchange]:
    """Each of a user's turns, and then their leaving."""
    now = Situation()
    for turn in dialogue.turns:
        text = " ".join(turn.text.split())
        if turn.by_user:
            yield Exchange(now, text)
            now = Situation(now.turn + 1, text[:LONGEST_TURN])
        else:
            now = now._replace(reply=f"{now.reply} {text}".strip()[:LONGEST_TURN])
    yield Exchange(now, None)


class Index:
    """A FAISS index of `texts` by their words, and if given by the `turns` at which they came."""

    def __init__(
        self, texts: Sequence[str], rng: np.random.Generator, turns: Sequence[int] | None = None
    ) -> None:
        self.rng, self.words = rng, TfidfVectorizer(token_pattern=r"\w+|\S|^$", sublinear_tf=True)
        counts = self.words.fit_transform([*texts, "? ."])
        self.axes = TruncatedSVD(min(DIMENSIONS, counts.shape[1] - 1), random_state=0).fit(counts)
        vectors = self._vectors(texts, turns)
        self.index = faiss.IndexFlatL2(vectors.shape[1])
        self.index.add(vectors)

    def nearest(
        self, texts: Sequence[str], count: int, turns: Sequence[int] | None = None
    ) -> np.ndarray:
        """For each text, the places of the `count` that are most like it."""
        return self.index.search(self._vectors(texts, turns), min(count, self.index.ntotal))[1]

    def _vectors(self, texts: Sequence[str], turns: Sequence[int] | None) -> np.ndarray:
        meaning = unit_rows(self.axes.transform(self.words.transform(texts)))
        # A little noise breaks ties, or every opening would get the same examples.
        noise = self.rng.normal(0, 0.02, (len(texts), 4))
        return np.c_[
            meaning, np.zeros(len(texts)) if turns is None else 2 * np.log(turns), noise
        ].astype(np.float32)


class LoggedRecommender:
    """Stands in for a real recommender: it gives the reply that the real one gave to the most similar words."""

    def __init__(self, dialogues: Sequence[Dialogue], rng: np.random.Generator) -> None:
        self.seen = [
            each.situation
            for dialogue in dialogues
            for each in exchanges(dialogue)
            if each.situation.turn > 1
        ]
        self.index = Index([each.said for each in self.seen], rng)

    def reply(self, said: str) -> str:
        """Its reply to a user's words."""
        return self.seen[self.index.nearest([said], 1)[0, 0]].reply
