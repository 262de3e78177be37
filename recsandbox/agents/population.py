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
        """`count` agents for a sample of the `eligible` users, with clones if there are too few."""
        order = np.argsort(draws.mix(draws.stream(seed, "crowd"), draws.id_keys(user_ids)))
        order = order[eligible[order]]
        count = len(order) if count == "all" else count
        return cls(count, np.sort(order[:count]), order)

    def without_clones(self) -> "Population":
        """One agent for each of the same users."""
        return Population(len(self.users), self.users, self.order)

    def users_of(self, agents: np.ndarray) -> np.ndarray:
        """The user row of each of these agent ids."""
        return self.users[agents * len(self.users) // self.count]

    def is_first(self, agents: np.ndarray) -> np.ndarray:
        """Whether each of these agents is the first of its user's."""
        return agents * len(self.users) % self.count < len(self.users)

    def shards(self, size: int) -> list[range]:
        """The agent ids, in ranges of at most `size`."""
        return [range(start, min(start + size, self.count)) for start in range(0, self.count, size)]


def held_out_users(user_ids: pd.Index, seed: int, share: float) -> np.ndarray:
    """Whether each user is in the `share` that is held out of Gymnasium."""
    return draws.uniform(draws.stream(seed, "hold out"), draws.id_keys(user_ids)) < share
