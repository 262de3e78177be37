"""Which real user each agent stands for."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from recsandbox.support import draws


@dataclass(eq=False)
class Population:
    """Which user each agent stands for. Clones are neighbours, so a shard ranks for them once."""

    count: int
    users: np.ndarray
    """The users who have an agent, ascending."""
    order: np.ndarray
    """All who may have one, in the order in which a sample takes them."""

    @classmethod
    def of(
        cls, count: int | Literal["all"], user_ids: pd.Index, seed: int, eligible: np.ndarray
    ) -> "Population":
        order = np.argsort(draws.mix(draws.stream(seed, "crowd"), draws.id_keys(user_ids)))
        order = order[eligible[order]]
        count = len(order) if count == "all" else count
        return cls(count, np.sort(order[:count]), order)

    def without_clones(self) -> "Population":
        return Population(len(self.users), self.users, self.order)

    def users_of(self, agents: np.ndarray) -> np.ndarray:
        return self.users[agents * len(self.users) // self.count]

    def shards(self, size: int) -> list[range]:
        return [range(start, min(start + size, self.count)) for start in range(0, self.count, size)]


def held_out_users(user_ids: pd.Index, seed: int, share: float) -> np.ndarray:
    """Whether each user is among the share that Gymnasium leaves to runs."""
    return draws.uniform(draws.stream(seed, "hold out"), draws.id_keys(user_ids)) < share
