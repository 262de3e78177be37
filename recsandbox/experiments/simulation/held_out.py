"""The held-out pass: a recommender's pages, answered by what users really did."""

import copy
from dataclasses import replace

import numpy as np

from recsandbox.agents.actions import Page, Reaction
from recsandbox.agents.brains.base import AgentContext, Brain
from recsandbox.data.log import Log
from recsandbox.memory.store import Memory
from recsandbox.recommenders.policy import Policy


class HeldOutResponses(Brain):
    """Answers pages from held-out rows: it watches what its user did, and never leaves."""

    thread_safe = True

    def __init__(self, mind: AgentContext, future: Log) -> None:
        super().__init__(
            replace(mind, settings=mind.settings.model_copy(update={"memory": "none"}))
        )
        self.future, self.item_vectors = future, np.zeros((future.shape[1], 1), np.float32)
        self._ratings = np.append(future.rating, np.nan)

    def react(self, page: Page, memory: Memory, max_pages: int) -> Reaction:
        """Watch the items that the user has in `future`, with their real ratings."""
        did, rows = Reaction.blank(page), self.future.find(page.visitors.user[:, None], page.items)
        did.watched, did.rating = rows >= 0, self._ratings[rows]
        return did


def fresh_copy(policy: Policy) -> Policy | None:
    """The policy as it is before any agent browses, or None if held-out rows cannot answer it.

    They hold no critiques, and a live service must never be sent them.
    """
    can = policy.capabilities
    if can.listens or (can.live and (can.learns or can.follows)):
        return None
    if not can.learns:
        return policy
    try:
        return copy.deepcopy(policy, {id(policy.log): policy.log})
    except Exception:  # the user's model may hold a lock, a socket or anything else
        return None
