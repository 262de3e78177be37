"""The adapter for a model with `score`."""

from typing import Any

import numpy as np

from recsandbox.data import topk
from recsandbox.data.linalg import CELLS_AT_ONCE, blocks
from recsandbox.data.log import Log
from recsandbox.recommenders.adapters.base import ModelPolicy
from recsandbox.recommenders.policy import Request, Slate
from recsandbox.recommenders.validation import calling, recommender_error
from recsandbox.support.plugins import is_ours

FEWEST_USERS, MOST_CELLS = 64, 1 << 24
"""In a batch of fewer users, reading a large catalogue's vectors costs more than using them."""


class ScoringPolicy(ModelPolicy):
    """Shows each agent the allowed items that the model scores highest."""

    def __init__(self, name: str, model: Any, log: Log) -> None:
        super().__init__(name, model, log)
        self._per_agent = self._takes("score", "agent_ids")
        ahead, safe = not self.capabilities.learns, is_ours(type(model))
        self.capabilities = self.capabilities._replace(
            ranks_ahead=ahead, follows=self._takes("score", "recent"), thread_safe=safe
        )

    def serve(self, request: Request) -> Slate:
        """The top items, with propensities if the model says that it is `uniform`."""
        if (
            self._per_agent
            or request.exclude.size
            or (request.progress and request.progress.recent.max() >= 0)
        ):
            items = self._top(request)
        else:
            _, first, clones = np.unique(request.users, return_index=True, return_inverse=True)
            items = self._top(request.take(first))[clones]
        if not getattr(self.model, "uniform", False):
            return Slate(items)
        return Slate(
            items, 1 / np.maximum(request.allowed_counts[:, None] - np.arange(request.k), 1)
        )

    def _top(self, request: Request) -> np.ndarray:
        best = np.empty((len(request.users), request.k), np.int32)
        items = self.log.shape[1]
        cells = min(max(CELLS_AT_ONCE, FEWEST_USERS * items), MOST_CELLS)
        for block in blocks(len(best), items, cells):
            part = request.take(block)
            best[block] = topk.top_k(
                self._scores(part), part.k, part.consumed.matrix, part.users, part.exclude
            )
        if (broken := best[:, 0] == topk.HAS_NAN).any():
            user = self.user_ids[request.users[broken][0]]
            raise self._error(user, "a NaN score. Use -inf for an item not to be shown.")
        return best

    def _scores(self, request: Request) -> np.ndarray:
        ids, more = (
            self.user_ids[request.users],
            {"agent_ids": request.agents} if self._per_agent else {},
        )
        if self.capabilities.follows:
            more["recent"] = self._recent(request)
        with calling(self.name, f"score, for a batch that starts with user {ids[0]},"):
            scores = self.model.score(ids, **more)
            scores = np.asarray(scores.detach().cpu() if hasattr(scores, "detach") else scores)
            if scores.dtype != np.float32:
                scores = scores.astype(np.float64, copy=False)
        if scores.shape != (len(ids), self.log.shape[1]):
            raise recommender_error(
                self.name,
                f"gave scores of shape {scores.shape}, not {(len(ids), self.log.shape[1])}. "
                "Return a row for each user and a column for each row of log.items.",
            )
        return scores if request.available is None else np.where(request.available, scores, -np.inf)
