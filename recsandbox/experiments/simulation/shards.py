"""Running a population of agents shard by shard."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from recsandbox.agents.brains.base import Brain
from recsandbox.agents.population import Population
from recsandbox.environments import recorder
from recsandbox.environments.model import BrowsingModel, Hook
from recsandbox.environments.session import Display, Sessions
from recsandbox.environments.settings import SessionSettings
from recsandbox.recommenders.policy import Policy

ShardTables = dict[str, pa.Table]


@dataclass(eq=False)
class Job:
    """All that a shard needs."""

    population: Population
    brain: Brain
    session: SessionSettings
    policy: Policy
    display: Display | None = None
    hook: Hook | None = None

    def browse(self, shard: range) -> ShardTables:
        """Run one shard's agents to the end, and return its tables by name."""
        agents = np.arange(shard.start, shard.stop)
        users = self.population.users_of(agents)
        sessions = Sessions(agents, users, self.brain, self.session, self.display)
        model = BrowsingModel(sessions, self.policy, self.hook)
        model.run_model()
        return {name: _by_agent(recorder.table(parts)) for name, parts in model.history.items()}


def _by_agent(table: pa.Table) -> pa.Table:
    """Rows in an order that does not depend on where the shards were cut."""
    return (
        table.take(np.argsort(table["agent_id"].to_numpy(), kind="stable")) if len(table) else table
    )
