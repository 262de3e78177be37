"""Running a crowd of agents shard by shard."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from recsandbox.agents.brain import Brain
from recsandbox.agents.fitted import FittedBrain
from recsandbox.environments import history
from recsandbox.environments.browsing import BrowsingModel, Display
from recsandbox.environments.settings import SessionSettings
from recsandbox.recommenders.feed import Feed
from recsandbox.support import draws
from recsandbox.support.plugins import is_ours

Tables = dict[str, pa.Table]


@dataclass(eq=False)
class Crowd:
    """Which user each agent stands for. Clones are neighbours, so a shard ranks for them once."""

    count: int
    users: np.ndarray
    """The users who have an agent, ascending."""
    order: np.ndarray
    """All users, in the order in which a sample takes them."""

    @classmethod
    def of(cls, count: int, user_keys: np.ndarray, seed: int) -> "Crowd":
        order = np.argsort(draws.mix(draws.stream(seed, "crowd"), user_keys))
        return cls(count, np.sort(order[:count]), order)

    def users_of(self, agents: np.ndarray) -> np.ndarray:
        return self.users[agents * len(self.users) // self.count]

    def shards(self, size: int) -> list[range]:
        return [range(start, min(start + size, self.count)) for start in range(0, self.count, size)]


@dataclass(eq=False)
class Job:
    """All that a shard needs."""

    crowd: Crowd
    brain: Brain
    session: SessionSettings
    feed: Feed
    display: Display | None

    @property
    def thread_safe(self) -> bool:
        """Only our own code is known to be."""
        return (
            type(self.brain) is FittedBrain and self.feed.static and is_ours(type(self.feed.model))
        )

    def browse(self, shard: range) -> Tables:
        agents = np.arange(shard.start, shard.stop)
        users = self.crowd.users_of(agents)
        model = BrowsingModel(agents, users, self.brain, self.session, self.feed, self.display)
        model.run_model()
        return {name: _by_agent(history.table(parts)) for name, parts in model.history.items()}


def _by_agent(table: pa.Table) -> pa.Table:
    """Rows in an order that does not depend on where the shards were cut."""
    return (
        table.take(np.argsort(table["agent_id"].to_numpy(), kind="stable")) if len(table) else table
    )
