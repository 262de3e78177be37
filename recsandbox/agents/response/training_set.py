"""Training examples for the response model: slices of the impressions, each with features from the others."""

from dataclasses import dataclass

import numpy as np

from recsandbox.agents.response import features, regression
from recsandbox.agents.response.features import Answers, Attributes, Signals
from recsandbox.agents.response.regression import Inputs
from recsandbox.agents.response.situation import Situation
from recsandbox.agents.taste.features import Features
from recsandbox.data import linalg
from recsandbox.data.impressions import Impressions
from recsandbox.data.log import Log
from recsandbox.data.split import Knowledge
from recsandbox.support import draws, progress

ENOUGH_ROWS = 250_000
"""More no longer improve the regression's weights. The features rest on every row."""
TIME_SLICES, RANDOM_SLICES = 5, 10


@dataclass
class Background:
    """What is known apart from the impressions: other choices, and the items' content."""

    choices: Log
    attributes: Attributes
    signals: Signals
    by_time: bool

    @classmethod
    def of(cls, knowledge: Knowledge, rows: Impressions, seed: int) -> "Background":
        """The background of these impressions."""
        log = knowledge.log
        answered = np.bincount(
            log.find(rows.user[rows.watched], rows.item[rows.watched]) + 1, minlength=len(log) + 1
        )
        choices, attributes = log.take(answered[1:] == 0), Attributes.of(log.catalogue)
        found = Signals.of(choices, knowledge, attributes.flags, rows, seed)
        return cls(choices, attributes, found, knowledge.by_time and rows.sampled.mean() < 0.5)

    def grouped(self, found: np.ndarray) -> list[Inputs]:
        """Features as a regression's inputs."""
        return features.grouped(found, len(self.signals.mean), self.attributes.flags.shape[1])


@dataclass
class Examples:
    """Some impressions with their outcome, whose features hold nothing of their own slice."""

    background: Background
    situation: Situation
    rows: Impressions
    outcome: np.ndarray
    slices: np.ndarray
    """Each row's slice, ascending. In time, slice 0 is the latest."""
    tables: list[Features]
    """For each slice, features from the earlier impressions or, with no times, from all others."""
    answers: Answers
    """From all impressions."""

    def read(self, items: np.ndarray) -> np.ndarray:
        """The features of each row's user and an item for each."""
        found = []
        for number, table in enumerate(self.tables):
            pairs = self.rows.user[self.slices == number], items[self.slices == number, None]
            found.append(features.read(self.background.signals.read(*pairs), table, *pairs))
        return np.vstack(found)

    def inputs(self, found: np.ndarray) -> list[Inputs]:
        """The regression's inputs: the features that were `found`, and what pages hold fixed.

        Pages have the usual situation, and are in the latest slice of time.
        """
        periods = regression.one_hot(self.slices, len(self.tables) * self.background.by_time)[:, 1:]
        held = [*self.situation.inputs(self.rows), Inputs(periods)]
        return self.background.grouped(found) + held

    @property
    def informed(self) -> np.ndarray:
        """Whether each row's features had any impressions to rest on."""
        return (self.slices < TIME_SLICES - 1) | (not self.background.by_time)


def collect(background: Background, rows: Impressions, outcome: np.ndarray, seed: int) -> Examples:
    """Examples for predicting `outcome`, which holds a 1 or a 0 for each of `rows`."""
    rng, situation = draws.generator(seed, "response examples"), Situation.of(rows)
    count = TIME_SLICES if background.by_time else RANDOM_SLICES
    used = min(-(-ENOUGH_ROWS * count // len(rows)), count)
    slices = rng.integers(np.where(rows.sampled, used, count))
    if background.by_time and (dated := ~np.isnan(rows.time)).any():
        cuts = np.quantile(rows.time[dated], np.arange(1, count) / count)
        slices[dated] = count - 1 - cuts.searchsorted(rows.time[dated], side="right")
    is_used = slices < used
    # Rows that chance chose are few and precious, so they are sampled apart.
    room = ENOUGH_ROWS / np.maximum(np.bincount(rows.random[is_used], minlength=2), 1)
    picked = np.flatnonzero(is_used & (rng.random(len(rows)) < room[rows.random.astype(int)]))
    picked = picked[np.argsort(slices[picked], kind="stable")]
    odds = _first_guess(background, situation, rows, outcome, picked)

    def answers(seen: np.ndarray) -> Answers:
        sources = background.choices, background.attributes, seed
        return features.of_answers(rows.take(seen), outcome[seen], odds[seen], *sources)

    tables = []
    for number in range(used):
        tables.append(answers(slices > number if background.by_time else slices != number).features)
        progress.report(number + 1, used + 1, "slices of impressions")
    return Examples(
        background, situation, rows.take(picked), outcome[picked], slices[picked], tables,
        answers(slices >= 0),
    )  # fmt: skip


def _first_guess(
    background: Background,
    situation: Situation,
    rows: Impressions,
    outcome: np.ndarray,
    picked: np.ndarray,
) -> np.ndarray:
    """Every row's log-odds from the background and its situation, so that offsets hold only the rest."""

    def inputs(which: np.ndarray | slice) -> list[Inputs]:
        some = rows.take(which)
        found = background.grouped(background.signals.read(some.user, some.item[:, None]))
        return [*found, *situation.inputs(some), Inputs(some.random[:, None])]

    weights = regression.logistic(inputs(picked), outcome[picked]).weights.astype(np.float32)
    return np.concatenate([
        np.hstack([each.values for each in inputs(block)]) @ weights[1:] + weights[0]
        for block in linalg.blocks(len(rows), len(weights))
    ])  # fmt: skip
