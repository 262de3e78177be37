"""What a page is worth to a learner."""

from collections.abc import Callable
from functools import partial

import numpy as np

from recsandbox.agents.actions import Page, Reaction
from recsandbox.agents.brains.base import AgentContext
from recsandbox.environments.rewards.gated import Stack, gated_reward
from recsandbox.support.errors import ConfigError, suggest

Reward = Callable[[Page, Reaction], np.ndarray]
"""One number for each agent."""

NAMES = ("likes", "watches", "rating", "value", "satisfaction", "gated")


def reward_of(choice: str | Reward | Stack | None, mind: AgentContext) -> Reward:
    """The reward function for a name, a function or a `Stack`; by default likes, or else watches."""
    scale = mind.knowledge.scale
    if isinstance(choice, Stack):
        return gated_reward(choice, mind)
    if callable(choice):
        return choice
    match choice or ("likes" if scale else "watches"):
        case "watches":
            return _watches
        case "satisfaction":
            return _satisfaction
        case "gated":
            return gated_reward(Stack(mind.knowledge.train), mind)
        case "likes" if scale:
            return partial(_likes, scale.liked_above)
        case "rating" if scale:
            return _ratings
        case "value" if mind.knowledge.values is not None:
            return partial(_value, mind.knowledge.values)
        case "value":
            raise ConfigError(
                "The reward 'value' needs values. Name their column in data.columns.value."
            )
        case "likes" | "rating":
            raise ConfigError(
                f"The reward '{choice}' needs ratings, and the log has none. Use 'watches'."
            )
    raise ConfigError(f"The reward '{choice}' is unknown. {suggest(choice, NAMES)}")


def _watches(_: Page, did: Reaction) -> np.ndarray:
    return did.watched.sum(axis=1, dtype=float)


def _likes(liked_above: float, _: Page, did: Reaction) -> np.ndarray:
    return (did.watched & (did.rating > liked_above)).sum(axis=1, dtype=float)


def _ratings(_: Page, did: Reaction) -> np.ndarray:
    return np.where(did.watched, did.rating, 0).sum(axis=1)


def _value(values: np.ndarray, page: Page, did: Reaction) -> np.ndarray:
    return (values[page.items] * did.watched).sum(axis=1)


def _satisfaction(_: Page, did: Reaction) -> np.ndarray:
    return did.emotions[:, 0]
