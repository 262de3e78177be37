"""ALS that adapts within a session: each page moves the agent's vector towards what it watched."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from pydantic import NonNegativeFloat

from recsandbox.data import linalg
from recsandbox.data.log import Log
from recsandbox.recommenders.models.als import ALS
from recsandbox.recommenders.models.base import on_grid


class Adaptive(ALS):
    """The `adaptive` recommender."""

    class Options(ALS.Options):
        step: NonNegativeFloat = 0.2
        """How far one watch moves a vector, as a share of its length. 0 freezes the model."""

    learns_across_users = False

    def fit(self, log: Log) -> None:
        """Train ALS, with no agent's vector moved yet."""
        super().fit(log)
        self.item_ids, self.directions = log.item_ids, linalg.unit_rows(self.items.T)
        self.moves: dict[int, np.ndarray] = {}

    def observe(self, feedback: pd.DataFrame) -> None:
        """Move each agent's vector towards what it watched, and away from what it skipped."""
        # Only contrasts within a page count: watching everything says no more than watching nothing.
        usual = feedback.groupby("agent_id")["watched"].transform("mean")
        pulls = (feedback["watched"] - usual).to_numpy() * self.options.step
        moves = pulls[:, None] * self.directions[self.item_ids.get_indexer(feedback["item_id"])]
        for agent, move in zip(feedback["agent_id"].tolist(), moves, strict=True):
            self.moves[agent] = self.moves.get(agent, 0) + move

    def score(self, user_ids: Sequence[Any], agent_ids: Sequence[int] = ()) -> np.ndarray:
        """Agents × items: the dot products with each agent's moved vector."""
        vectors = self.users[self.user_ids.get_indexer(user_ids)]
        if len(agent_ids):
            still = np.zeros(vectors.shape[1])
            moves = np.array([self.moves.get(agent, still) for agent in agent_ids])
            vectors = on_grid(vectors + moves * np.linalg.norm(vectors, axis=1)[:, None], axis=1)
        return vectors @ self.items
