"""The adapter for a model with `respond`, and what such a model gets and gives."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from recsandbox.data.critique import Critique
from recsandbox.data.log import Log
from recsandbox.recommenders.adapters.base import ModelPolicy
from recsandbox.recommenders.policy import Request, Slate
from recsandbox.recommenders.validation import calling, recommender_error


class Talk(NamedTuple):
    """A conversation so far, in the user's own ids. `respond(talks, k)` answers a list of them."""

    user_id: Any
    """None for a stranger, who is known only by `request` and `mentioned`."""
    request: str = ""
    """What the person asked for, in words."""
    mentioned: tuple[Any, ...] = ()
    """The ids of the items that they named."""
    critiques: tuple[Critique, ...] = ()
    """What they said of earlier lists, oldest first. Each has `more`, `less`, `era` and `sentence`."""
    exclude: frozenset[Any] = frozenset()
    """The ids of the items that must not be shown."""
    variant: int = 0
    """0 asks for the best answer, and any other number for another good one."""


class Answer(NamedTuple):
    """What `respond` may give for a talk: item ids, best first, and the `text` that goes with them."""

    items: Sequence[Any]
    """Item ids, best first."""
    text: str = ""
    """What is said to the person."""
    evidence: Sequence[Any] = ()
    """The catalogue items that it was written from."""
    claims: Sequence[tuple[Any, str]] = ()
    """Each an item, and a genre that the answer says it has."""


class ConversationalPolicy(ModelPolicy):
    """A model with `respond`. It remembers each agent's critiques for one session."""

    def __init__(self, name: str, model: Any, log: Log) -> None:
        super().__init__(name, model, log)
        self.capabilities = self.capabilities._replace(listens=True)
        self._critiques: dict[int, tuple[Critique, ...]] = defaultdict(tuple)

    def start_round(self, number: int) -> None:
        """Forget the last session's critiques."""
        self._critiques.clear()
        super().start_round(number)

    def add_critiques(self, agents: np.ndarray, critiques: Sequence[Critique]) -> None:
        """Keep each critique for its agent's next request."""
        for agent, critique in zip(agents.tolist(), critiques, strict=True):
            self._critiques[agent] += (critique,)

    def serve(self, request: Request) -> Slate:
        """The model's answer to each agent's critiques so far."""
        users, agents = self.user_ids[request.users].tolist(), request.agents.tolist()
        excludes = self._excludes(request, request.consumed)  # its words must fit what is shown
        absent = frozenset(
            () if request.available is None else self.item_ids[~request.available].tolist()
        )
        talks = [
            Talk(user, critiques=self._critiques[agent], exclude=absent | exclude)
            for user, agent, exclude in zip(users, agents, excludes, strict=True)
        ]
        return self.answer(talks, request.k)

    def answer(self, talks: Sequence[Talk], k: int) -> Slate:
        """The model's checked items and its words, for each talk."""
        with calling(self.name, "respond"):
            given = [
                a if isinstance(a, Answer) else Answer(a) for a in self.model.respond(talks, k)
            ]
        if len(given) != len(talks):
            what = f"gave {len(given)} answers to {len(talks)} talks. Give one each."
            raise recommender_error(self.name, what)
        items = np.full((len(talks), k), -1, np.int32)
        for at, (talk, answer) in enumerate(zip(talks, given, strict=True)):
            rows = self._rows(
                talk.user_id, self._first(talk.user_id, answer.items, k), talk.exclude
            )
            items[at, : len(rows)] = rows
        words = np.array([answer.text for answer in given], object)
        return Slate(items, words=words if any(words) else None)
