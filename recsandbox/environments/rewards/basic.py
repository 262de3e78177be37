"""What a page is worth to a learner."""

from collections.abc import Callable

import numpy as np

from recsandbox.agents.actions import Page, Reaction
from recsandbox.agents.brains.base import AgentContext
from recsandbox.environments.rewards.gated import Stack, gated_reward
from recsandbox.support.errors import ConfigError, suggest

Reward = Callable[[Page, Reaction], np.ndarray]
"""One number for each agent."""

NAMES = ("likes", "watches", "rating", "satisfaction", "gated")


def reward_of(choice: str | Reward | Stack | None, mind: AgentContext) -> Reward:
    """The reward function for a name, a function or a `Stack`; by default likes, or else watches."""
    scale = mind.knowledge.scale
    if isinstance(choice, Stack):
        return gated_reward(choice, mind)
    if callable(choice):
        return choice
    match choice or ("likes" if scale else "watches"):
        case "watches":
            return lambda _, did: did.watched.sum(axis=1, dtype=float)
        case "satisfaction":
            return lambda _, did: did.emotions[:, 0]
        case "gated":
            return gated_reward(Stack(mind.knowledge.train), mind)
        case "likes" if scale:
            return lambda _, did: (did.watched & (did.rating > scale.liked_above)).sum(
                axis=1, dtype=float
            )
        case "rating" if scale:
            return lambda _, did: np.where(did.watched, did.rating, 0).sum(axis=1)
        case "likes" | "rating":
            raise ConfigError(
                f"The reward '{choice}' needs ratings, and the log has none. Use 'watches'."
            )
    raise ConfigError(f"The reward '{choice}' is unknown. {suggest(choice, NAMES)}")
