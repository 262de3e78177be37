"""The `Policy` protocol: a fitted recommender as the simulation sees it, in row numbers."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
import pandas as pd

from recsandbox.data.critique import Critique
from recsandbox.data.log import Log

NO_AGENT = -1
"""The agent id of a request that is not part of a session, such as offline scoring."""


class Day(NamedTuple):
    """What a recommender's `start_day` is told."""

    number: int
    """The day, from 1. It is 0 before the first day, when lists are scored offline and every item
    is available."""
    time: float
    """When the day begins, in the unit of the log's timestamps; NaN if it has none."""
    available: pd.Index
    """The ids of the items that may be shown."""
    ages: pd.Series
    """For each of those ids, the days since the item arrived, or NaN."""


class Progress(NamedTuple):
    """How far each of a batch of agents has come."""

    day: np.ndarray
    page: np.ndarray
    """The number of pages that it has seen in this session."""
    recent: np.ndarray
    """The items that it has watched since the recommender was trained, latest first, then -1."""
    shown: np.ndarray
    watched: np.ndarray
    ratings: np.ndarray
    """Its last page's items, whether it watched each, and its rating or 0."""


class Request(NamedTuple):
    """A batch of agents, with their users' rows, who each want `k` items."""

    users: np.ndarray
    agents: np.ndarray
    exclude: np.ndarray
    """A row of items for each agent, padded with -1. Those in `consumed` are left out too."""
    k: int
    consumed: Log
    """What each user is never to be shown. It may hold more than the recommender was trained on."""
    may_run_out: bool = False
    """Whether a list with fewer than `k` items is acceptable."""
    available: np.ndarray | None = None
    """Whether each item may be shown today. By default all may."""
    progress: Progress | None = None
    """For a policy that `follows`, in a session."""

    @classmethod
    def outside_sessions(cls, users: np.ndarray, k: int, past: Log) -> "Request":
        """A request for the top `k` of users with this `past`, on behalf of no agent."""
        nothing = np.empty((len(users), 0), np.int32)
        return cls(users, np.full(len(users), NO_AGENT), nothing, k, past.consumed)

    def take(self, which: slice | np.ndarray) -> "Request":
        """The same request for some of its agents."""
        users, agents, exclude = self.users[which], self.agents[which], self.exclude[which]
        progress = self.progress and Progress(*(column[which] for column in self.progress))
        return self._replace(users=users, agents=agents, exclude=exclude, progress=progress)

    def bars(self, items: np.ndarray) -> np.ndarray:
        """Whether each of a row of items for each agent is consumed or unavailable."""
        barred = self.consumed.find(self.users[:, None], items) >= 0
        return barred if self.available is None else barred | ~self.available[items]

    @property
    def allowed_counts(self) -> np.ndarray:
        """How many items each agent may be shown."""
        past, is_listed = self.consumed, self.exclude >= 0
        if self.available is None:
            return past.shape[1] - past.activity[self.users] - is_listed.sum(axis=1)
        consumed = (past.matrix[self.users] @ self.available).astype(int)
        return (
            self.available.sum() - consumed - (is_listed & self.available[self.exclude]).sum(axis=1)
        )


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
    follows: bool = False
    """It is to be told each agent's `Progress`. If it ranks ahead, it does so again after a watch."""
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

    def start_day(self, day: Day) -> None:
        """Called before each day."""
        return

    def start_round(self, number: int) -> None:
        """Called with the day's number before each shard's sessions."""
        return

    def observe(self, feedback: pd.DataFrame) -> None:
        """Take what agents did with a page, in the user's own ids, if it `learns`."""
        return

    def add_critiques(self, agents: np.ndarray, critiques: Sequence[Critique]) -> None:
        """Take a critique from each of these agents, if it `listens`."""
        return
