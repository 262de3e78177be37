"""A batch of agents who each want a page, and what they may be shown."""

from typing import NamedTuple

import numpy as np

from recsandbox.data import topk
from recsandbox.data.log import Log
from recsandbox.recommenders.policy import Progress
from recsandbox.support.errors import RecsandboxError
from recsandbox.support.jit import kernel


class Situation(NamedTuple):
    """The agents' users, how far each has come, and what is ruled out for each."""

    users: np.ndarray
    progress: Progress
    exclude: np.ndarray
    """A row of items for each that may not be shown, beside what is `consumed`."""
    consumed: Log
    available: np.ndarray | None
    """Whether each item may be shown, for all or for each agent."""

    def allowed(self) -> np.ndarray:
        """Agents × items: which may be shown."""
        past = self.consumed
        allowed = _allowed(self.users, self.exclude, past.starts, past.item, past.shape[1])
        return allowed if self.available is None else allowed & self.available

    def best(self, scores: np.ndarray, k: int) -> np.ndarray:
        """The `k` allowed items with the highest of each agent's `scores`."""
        scores = scores if self.available is None else np.where(self.available, scores, -np.inf)
        return topk.top_k(scores, k, self.consumed.matrix, self.users, self.exclude)

    def screened(self, wanted: np.ndarray, k: int) -> np.ndarray:
        """`k` slots of each agent's `wanted` items, with -1 for any that is not allowed."""
        past = self.consumed
        items = _screened(
            wanted, k, self.users, self.exclude, past.starts, past.item, past.shape[1]
        )
        if self.available is not None:
            available = np.broadcast_to(self.available, (len(items), past.shape[1]))
            items[~np.take_along_axis(available, items, axis=1)] = -1
        return items


# These two are compiled because NumPy's overhead would take most of a single environment's step.
@kernel
def _allowed(
    users: np.ndarray, exclude: np.ndarray, starts: np.ndarray, seen: np.ndarray, catalogue: int
) -> np.ndarray:
    allowed = np.ones((len(users), catalogue), np.bool_)
    for at, user in enumerate(users):
        allowed[at][seen[starts[user] : starts[user + 1]]] = False
        allowed[at][exclude[at][exclude[at] >= 0]] = False
    return allowed


@kernel
def _screened(
    wanted: np.ndarray,
    k: int,
    users: np.ndarray,
    exclude: np.ndarray,
    starts: np.ndarray,
    seen: np.ndarray,
    catalogue: int,
) -> np.ndarray:
    items = np.full((len(users), k), -1, np.int32)
    for at, user in enumerate(users):
        past = seen[starts[user] : starts[user + 1]]
        for slot in range(min(k, wanted.shape[1])):
            item = wanted[at, slot]
            if not 0 <= item < catalogue:
                raise RecsandboxError("A page holds rows of log.items, from 0, and not item ids.")
            if not (item in past or item in exclude[at] or item in wanted[at, :slot]):
                items[at, slot] = item
    return items
