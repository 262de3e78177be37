"""A simulated user who is known only from a dialogue so far, and their fitted taste."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse, special
from sklearn.linear_model import LogisticRegression

from recsandbox.data import linalg
from recsandbox.data.log import Log
from recsandbox.experiments.studies.conversation.critics import FittedCritic
from recsandbox.memory import embeddings

NEGATIVES = 30


class DialogueUser(NamedTuple):
    """A person as known from all that was said before some turn."""

    transcript: str
    words: str
    """The person's own, without titles."""
    mentioned: tuple[int, ...]
    """By either side, in order."""
    own: tuple[int, ...]
    """Those that the person named."""
    genres: np.ndarray
    """How strongly the person has asked for each, the latest most."""


class DialogueStats(NamedTuple):
    """Counts from other people's dialogues."""

    together: sparse.csr_matrix
    """Dialogues × items mentioned."""
    suggested: np.ndarray
    """How often each item was recommended."""
    asked: np.ndarray
    """Genres asked for × items that were then recommended."""


def features(people: Sequence[DialogueUser], stats: DialogueStats, log: Log) -> np.ndarray:
    """People × items × features."""

    def rows(lists: list[tuple[int, ...]], fading: float) -> np.ndarray:
        weights = np.zeros((len(people), log.shape[1]), np.float32)
        for at, items in enumerate(lists):
            weights[at, list(items)] = fading ** np.arange(len(items))[::-1]
        return weights / np.maximum(weights.sum(axis=1, keepdims=True), 1)

    recent, own = rows([p.mentioned for p in people], 0.6), rows([p.own for p in people], 0.9)
    asked, genres = (
        linalg.unit_rows(np.array([p.genres for p in people])),
        linalg.unit_rows(log.catalogue.genres),
    )
    alike, years = embeddings.from_log(log), np.nan_to_num((log.catalogue.years - 2000) / 20)
    talked, watched = (linalg.degree_scaled(m, 0.5, 0.5) for m in (stats.together, log.matrix))
    columns = [
        np.log1p(stats.suggested),
        np.log1p(stats.together.sum(axis=0).A1),
        np.log1p(log.popularity),
        years,
        asked @ genres.T,
        np.log1p(asked @ stats.asked),
        np.abs((recent @ years)[:, None] - years) * recent.any(axis=1, keepdims=True),
    ]
    for named in (recent, own):
        columns += [named @ alike @ alike.T, named @ genres @ genres.T]
        columns += [
            np.sqrt((sparse.csr_matrix(named) @ m.T @ m).toarray()) * 5 for m in (talked, watched)
        ]
    return np.stack(
        [np.broadcast_to(column, recent.shape) for column in columns], axis=-1, dtype=np.float32
    )


def examples(
    found: np.ndarray, accepted: Sequence[Sequence[int]], rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Features of the items that came next in other people's dialogues, and of random ones."""
    who = np.repeat(np.arange(len(found)), [len(items) for items in accepted])
    hits = found[who, np.concatenate(accepted)]
    misses = found[who.repeat(NEGATIVES), rng.integers(found.shape[1], size=len(who) * NEGATIVES)]
    return np.vstack([hits, misses]), np.arange(len(hits) + len(misses)) < len(hits)


def critic(
    people: Sequence[DialogueUser],
    stats: DialogueStats,
    log: Log,
    training: Sequence[tuple[np.ndarray, np.ndarray]],
) -> FittedCritic:
    """A critic for `people`, from a logistic regression on the `training` examples."""
    inputs, labels = map(np.concatenate, zip(*training, strict=True))
    model = LogisticRegression(max_iter=500).fit(inputs.astype(float), labels)
    odds = [
        features(people[block], stats, log) @ model.coef_[0]
        for block in linalg.blocks(len(people), log.shape[1])
    ]
    chances = special.expit(np.vstack(odds) + model.intercept_)
    for at, person in enumerate(people):
        chances[at, list(person.mentioned)] = 0
    return FittedCritic(log.catalogue, chances)
