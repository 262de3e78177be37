"""ALS that adapts within a session: each page moves the agent's vector towards what it watched."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from pydantic import NonNegativeFloat
from scipy import sparse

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
        self.item_ids, self.directions = log.item_ids, linalg.unit_rows(self.items.T.copy())
        self.moves: dict[int, bytes] = {}  # bytes are joined far faster than arrays are stacked

    def observe(self, feedback: pd.DataFrame) -> None:
        """Move each agent's vector towards what it watched, and away from what it skipped."""
        # Only contrasts within a page count: watching everything says no more than watching nothing.
        agents, rows = np.unique(feedback["agent_id"], return_inverse=True)
        watched = feedback["watched"].to_numpy()
        usual = np.bincount(rows, watched) / np.bincount(rows)
        items = self.item_ids.get_indexer(feedback["item_id"])
        steps = (watched - usual[rows]) * self.options.step
        shape = len(agents), len(self.directions)
        pulls = sparse.csr_matrix((steps, (rows, items)), shape, np.float32)
        moves = self._moves_of(agents) + pulls @ self.directions
        self.moves.update(zip(agents.tolist(), map(bytes, moves), strict=True))

    def _moves_of(self, agents: Sequence[int] | np.ndarray) -> np.ndarray:
        still = bytes(self.directions[0].nbytes)
        joined = b"".join(self.moves.get(agent, still) for agent in np.asarray(agents).tolist())
        return np.frombuffer(joined, np.float32).reshape(len(agents), -1)

    def score(self, user_ids: Sequence[Any], agent_ids: Sequence[int] = ()) -> np.ndarray:
        """Agents × items: the dot products with each agent's moved vector."""
        vectors = self.users[self.user_ids.get_indexer(user_ids)]
        if len(agent_ids):
            moves = self._moves_of(agent_ids)
            vectors = on_grid(vectors + moves * np.linalg.norm(vectors, axis=1)[:, None], axis=1)
        return vectors @ self.items
