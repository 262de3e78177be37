"""A policy that was trained in Gymnasium, as a recommender."""

import inspect
from typing import Any

import numpy as np

from recsandbox.data import linalg, topk
from recsandbox.data.history import RECENT
from recsandbox.data.log import Log
from recsandbox.environments.gym.interfaces import Interface
from recsandbox.environments.gym.situation import Situation
from recsandbox.recommenders.policy import Progress, Request


class TrainedPolicy:
    """Gives `policy` the observations of its `interface`, in batches if it `is_batched` or has `predict`."""

    def __init__(self, policy: Any, interface: Interface, is_batched: bool) -> None:
        self.policy, self.interface, self.is_batched = policy, interface, is_batched

    def suits(self, log: Log, seed: int) -> bool:
        """Whether a run has its environment's train and held-out users, and so a test that it never saw."""
        return (log.digest, seed) == (self.interface.log.digest, self.interface.seed)

    def answer_request(self, request: Request) -> np.ndarray:
        """The pages of the policy's actions."""
        blocks = linalg.blocks(len(request.users), self.interface.log.shape[1])
        return topk.packed(np.vstack([self._pages(request.take(block)) for block in blocks]))

    def _pages(self, request: Request) -> np.ndarray:
        progress = request.progress or self._at_the_start(len(request.users))
        now = Situation(
            request.users, progress, request.exclude, request.consumed, request.available
        )
        return self.interface.pages(now, self._actions(now), request.k)

    def _actions(self, now: Situation) -> Any:
        seen = self.interface.observe(now)
        if predict := getattr(self.policy, "predict", None):
            takes_masks = "action_masks" in inspect.signature(predict).parameters
            masks = (
                {"action_masks": np.tile(now.allowed(), self.interface.session.page_size)}
                if takes_masks
                else {}
            )
            return predict(seen, deterministic=True, **masks)[0]
        if self.is_batched:
            return self.policy(seen)
        return [
            self.policy({name: values[at] for name, values in seen.items()})
            for at in range(len(now.users))
        ]

    def _at_the_start(self, count: int) -> Progress:
        page, zeros = (count, self.interface.session.page_size), np.zeros(count, np.int32)
        nothing = np.full(page, -1), np.zeros(page, np.int8), np.zeros(page, np.float32)
        return Progress(zeros + 1, zeros, np.full((count, RECENT), -1, np.int32), *nothing)
