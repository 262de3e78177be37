"""Running a population of agents shard by shard."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa

from recsandbox.agents.brains.base import Brain
from recsandbox.environments import recorder
from recsandbox.environments.model import BrowsingModel, Display
from recsandbox.environments.settings import SessionSettings
from recsandbox.recommenders.policy import Policy
from recsandbox.support import draws
from recsandbox.support.plugins import is_ours

ShardTables = dict[str, pa.Table]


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


@dataclass(eq=False)
class Job:
    """All that a shard needs."""

    population: Population
    brain: Brain
    session: SessionSettings
    policy: Policy
    display: Display | None = None
    extra_page: bool = False

    @property
    def thread_safe(self) -> bool:
        """Only our own code is known to be."""
        return self.brain.thread_safe and self.policy.static and is_ours(type(self.policy.model))

    def browse(self, shard: range) -> ShardTables:
        agents = np.arange(shard.start, shard.stop)
        users = self.population.users_of(agents)
        model = BrowsingModel(
            agents, users, self.brain, self.session, self.policy, self.display, self.extra_page
        )
        model.run_model()
        return {name: _by_agent(recorder.table(parts)) for name, parts in model.history.items()}


def _by_agent(table: pa.Table) -> pa.Table:
    """Rows in an order that does not depend on where the shards were cut."""
    return (
        table.take(np.argsort(table["agent_id"].to_numpy(), kind="stable")) if len(table) else table
    )
