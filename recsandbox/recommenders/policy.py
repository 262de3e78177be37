"""The `Policy` protocol: a fitted recommender as the simulation sees it, in row numbers."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
import pandas as pd

from recsandbox.data.critique import Critique
from recsandbox.data.log import Log

NO_AGENT = -1
"""The agent id of a request that is not part of a session, such as offline scoring."""


class Request(NamedTuple):
    """A batch of agents, with their users' rows, who each want `k` items."""

    users: np.ndarray
    agents: np.ndarray
    exclude: np.ndarray
    """A row of items for each agent, padded with -1. Those in `consumed` are left out too."""
    k: int
    consumed: Log
    """Every user's past. It may hold more than the recommender was trained on."""
    may_run_out: bool = False
    """Whether a list with fewer than `k` items is acceptable."""

    @classmethod
    def outside_sessions(cls, users: np.ndarray, k: int, consumed: Log) -> "Request":
        """A request for these users' top `k`, on behalf of no agent."""
        return cls(
            users, np.full(len(users), NO_AGENT), np.empty((len(users), 0), np.int32), k, consumed
        )

    def take(self, which: slice | np.ndarray) -> "Request":
        """The same request for some of its agents."""
        users, agents, exclude = self.users[which], self.agents[which], self.exclude[which]
        return self._replace(users=users, agents=agents, exclude=exclude)

    @property
    def allowed_counts(self) -> np.ndarray:
        """How many items each agent may be shown."""
        past = self.consumed
        return past.shape[1] - past.activity[self.users] - (self.exclude >= 0).sum(axis=1)


class Slate(NamedTuple):
    """The answer to a request."""

    items: np.ndarray
    """Agents × k rows of the catalogue, best first, padded with -1."""
    propensity: np.ndarray | None = None
    """The chance of each item in its slot, if the policy is random in a known way."""
    words: np.ndarray | None = None
    """What was said to each agent, if anything was."""

    def take(self, which: np.ndarray) -> "Slate":
        """The rows of some of its agents."""
        return Slate(*(None if part is None else part[which] for part in self))  # type: ignore[arg-type]


class Capabilities(NamedTuple):
    """What a policy declares of itself, so that the simulation knows how to run it."""

    ranks_ahead: bool = False
    """A whole session can be ranked at its start."""
    learns: bool = False
    """It is to be told what agents did with each page."""
    shares_learning: bool = False
    """What one agent does can change another's pages, so all agents run in one shard."""
    listens: bool = False
    """It takes critiques."""
    live: bool = False
    """Its state is in a service, and so cannot be copied."""
    thread_safe: bool = False


class Policy(Protocol):
    """Chooses pages. Adapters make one of a model, and wrappers make one of another policy."""

    name: str
    log: Log
    """What it was trained on."""
    capabilities: Capabilities

    def serve(self, request: Request) -> Slate:
        """A page for each agent of the request."""

    def start_round(self, number: int) -> None:
        """Called before each round, counted from 1."""
        return

    def observe(self, feedback: pd.DataFrame) -> None:
        """Take what agents did with a page, in the user's own ids, if it `learns`."""
        return

    def add_critiques(self, agents: np.ndarray, critiques: Sequence[Critique]) -> None:
        """Take a critique from each of these agents, if it `listens`."""
        return
