"""What agents are shown and what they do about it, a batch at a time.

Arrays hold one row for each agent and, where they have columns, one for each slot of the page.
An action names a slot, never a title.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

MOST_PAGES = 200
"""In one session."""


class AgentBatch(NamedTuple):
    """Some agents of a shard, as arrays of their memory rows, ids, user rows, rounds and days."""

    row: np.ndarray
    """Where each agent's state and memory are held."""
    agent: np.ndarray
    user: np.ndarray
    round: np.ndarray
    """Each agent counts its own visits from 1."""
    day: np.ndarray

    def take(self, which: np.ndarray) -> "AgentBatch":
        """The batch of those agents that `which` selects."""
        return AgentBatch(*(column[which] for column in self))


class Page(NamedTuple):
    """One page for each of a batch of agents."""

    visitors: AgentBatch
    """Who sees it and when: an array each of `agent`, `user`, `round`, `day`, and `row`, which is
    its place in `memory`."""
    number: np.ndarray
    """For each agent, the page's number in its session, from 1."""
    items: np.ndarray
    """Agents × slots: rows of the catalogue, with -1 in an empty slot."""
    displayed: np.ndarray
    """Agents × slots: the average rating shown beside each item, or NaN."""
    early_exit: bool = True
    """Whether agents may leave."""
    skips: np.ndarray | None = None
    """How many items in a row each agent has skipped before this page, in this session."""
    ages: np.ndarray | None = None
    """On a timeline, the days since each item arrived, or NaN."""


@dataclass(slots=True)
class Reaction:
    """What each agent did with its page, and how it felt. Empty slots are ignored."""

    aligned: np.ndarray
    """Agents × slots: whether the item is the agent's kind of thing."""
    watched: np.ndarray
    """Agents × slots: whether the agent watched the item."""
    rating: np.ndarray
    """Agents × slots: its rating on the data's scale. It may be NaN unless the item was watched."""
    p_watch: np.ndarray
    """Agents × slots: the chance of watching, or NaN."""
    expected_rating: np.ndarray
    """Agents × slots: the mean of the ratings that it might give, or NaN."""
    emotions: np.ndarray
    """Agents × 3: satisfaction, boredom and fatigue, each from 0 to 1."""
    leaves: np.ndarray
    """Whether each agent leaves after this page."""
    failed: np.ndarray
    """Whether the brain could not decide for each agent. Such a session ends, and counts in no metric."""
    feelings: np.ndarray | None = None
    """The agent's own words on each item."""
    thoughts: list[str] | None = None
    """The agent's own words on the page."""
    examined: np.ndarray | None = None
    """Whether the agent looked at each slot before it left. By default it looks at all."""

    @classmethod
    def blank(cls, page: Page) -> Self:
        """A reaction to `page` with nothing watched and nobody leaving, for a brain to fill in."""
        shape, agents = page.items.shape, len(page.items)
        aligned, watched = np.zeros((2, *shape), bool)
        rating, p_watch, expected = np.full((3, *shape), np.nan)
        leaves, failed = np.zeros((2, agents), bool)
        return cls(
            aligned, watched, rating, p_watch, expected, np.zeros((agents, 3)), leaves, failed
        )


@dataclass
class Interview:
    """The exit interview of a batch of agents: a score each, and a chat model's words if any."""

    satisfaction: np.ndarray
    """From 1 to 10; NaN where the brain could not answer."""
    answers: list[str] | None = None
    reflections: list[str] | None = None
    profiles: list[str] | None = None
    """How each agent was described to a model."""
