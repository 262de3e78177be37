"""The open interface of a recommender that one can talk to, and its place in the browsing loop."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from recsandbox.data.critique import Critique
from recsandbox.recommenders.policy import Policy, Request


class Talk(NamedTuple):
    """A conversation so far, in the user's own ids. `respond(talks, k)` answers a list of them."""

    user_id: Any
    """None for a stranger, who is known only by `request` and `mentioned`."""
    request: str = ""
    mentioned: tuple[Any, ...] = ()
    critiques: tuple[Critique, ...] = ()
    exclude: frozenset[Any] = frozenset()
    variant: int = 0
    """0 asks for the best answer, and any other number for another good one."""


class Answer(NamedTuple):
    items: Sequence[Any]
    text: str = ""
    evidence: Sequence[Any] = ()
    """The catalogue items that it was written from."""
    claims: Sequence[tuple[Any, str]] = ()
    """Each an item, and a genre that the answer says it has."""


def answers(policy: Policy, talks: Sequence[Talk], k: int) -> tuple[np.ndarray, list[Answer]]:
    """A conversational model's checked items as rows, and its answers whole."""
    with policy.calling("respond"):
        given = [a if isinstance(a, Answer) else Answer(a) for a in policy.model.respond(talks, k)]
    if len(given) != len(talks):
        raise policy.error(f"gave {len(given)} answers to {len(talks)} talks. Give one each.")
    items = np.full((len(talks), k), -1, np.int32)
    for at, (talk, answer) in enumerate(zip(talks, given, strict=True)):
        rows = policy.checked(
            talk.user_id, policy.listed(talk.user_id, answer.items, k), talk.exclude
        )
        items[at, : len(rows)] = rows
    return items, given


class ConversationalPolicy(Policy):
    """A conversational model as a policy. It remembers each agent's critiques for one session."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.listens, self.scores, self.static = True, False, False
        self.heard: dict[int, tuple[Critique, ...]] = defaultdict(tuple)
        self.said: dict[int, str] = {}

    def start_round(self, number: int) -> None:
        self.heard.clear()
        super().start_round(number)

    def add_critiques(self, agents: np.ndarray, critiques: Sequence[Critique]) -> None:
        for agent, critique in zip(agents.tolist(), critiques, strict=True):
            self.heard[agent] += (critique,)

    def words_to(self, agents: np.ndarray) -> list[str] | None:
        return [self.said[agent] for agent in agents.tolist()] if any(self.said.values()) else None

    def rank(self, request: Request, may_run_out: bool = False) -> np.ndarray:
        users, agents = self.user_ids[request.users].tolist(), request.agents.tolist()
        excludes = self.excludes(request, request.consumed)  # its words must fit what is shown
        talks = [
            Talk(user, critiques=self.heard[agent], exclude=frozenset(exclude))
            for user, agent, exclude in zip(users, agents, excludes, strict=True)
        ]
        items, given = answers(self, talks, request.k)
        self.said = {agent: answer.text for agent, answer in zip(agents, given, strict=True)}
        return items
