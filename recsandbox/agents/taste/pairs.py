"""All the features that a history gives of a user and an item: lasting, moving and of repeats."""

from typing import NamedTuple

import numpy as np

from recsandbox.agents.taste import features
from recsandbox.agents.taste.drift import Drift
from recsandbox.agents.taste.features import Features
from recsandbox.agents.taste.repeats import Repeats
from recsandbox.data import linalg
from recsandbox.data.history import History
from recsandbox.data.log import Log
from recsandbox.data.split import Knowledge
from recsandbox.memory.records import Recent

PACES = (10, 2.5, 0.5)
"""Watches are counted as fading at these paces, in times for each span of the held-out period."""


class Past(NamedTuple):
    """What is visible at some moment, which is known only where the split is on one clock."""

    log: Log
    history: History
    now: float = np.nan


class PairFeatures(NamedTuple):
    """Tables from which every feature of a pair can be read."""

    lasting: Features
    drift: Drift | None
    repeats: Repeats | None

    @classmethod
    def learn(
        cls, past: Past, knowledge: Knowledge, moves: bool, span: float, seed: int
    ) -> "PairFeatures":
        """Compute them from the `past`. `span` is the length of a held-out period on one clock."""
        log, history, now = past
        lasting = features.learn(log, knowledge.scale, knowledge.by_time, seed)
        ago = (
            history.later / np.diff(history.starts)[history.user] / (1 / knowledge.known_share - 1)
        )
        if not np.isnan(now):
            ago = (now - history.time) / span
            lasting = features.joined(
                lasting, _lately(past, ago, (now - knowledge.calendar.arrival_times) / span)
            )
        return cls(
            lasting,
            Drift.fit(history, np.hstack(features.content(log)), seed) if moves else None,
            Repeats.fit(history, log, ago) if log.repeats else None,
        )

    def read(self, users: np.ndarray, items: np.ndarray, recent: Recent) -> np.ndarray:
        """A row for each item in each user's row of `items`. `recent` has a row for each of `users`."""
        parts = [features.read(self.lasting, users, items)]
        if self.drift:
            parts.append(self.drift.read(recent, items))
        if self.repeats:
            parts.append(self.repeats.read(users, items))
        return np.hstack(parts) if len(parts) > 1 else parts[0]

    def read_pairs(self, users: np.ndarray, items: np.ndarray, history: History) -> np.ndarray:
        """A row for each pair of a user and an item, at the end of `history`."""
        latest = history.latest()
        blocks = linalg.blocks(len(users), latest.shape[1])
        return np.vstack(
            [self.read(users[b], items[b, None], Recent.of(latest[users[b]])) for b in blocks]
        )


def _lately(past: Past, ago: np.ndarray, ages: np.ndarray) -> Features:
    """How active each user and each item has been of late, and how old each item is, in held-out periods."""
    log, history, _ = past
    users, items = (
        [np.log(np.bincount(rows, np.exp(-ago * pace), size) + 0.1) for pace in PACES]
        for rows, size in zip((history.user, history.item), log.shape, strict=True)
    )
    ages = np.nan_to_num(ages, nan=np.inf)
    items += [ages < 0, np.log(np.clip(ages, 0, 2) + 0.05)]
    return features.assemble([], [*users, log.activity == 0], items, log.shape)
