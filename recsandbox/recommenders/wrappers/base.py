"""Feeds that wrap any other policy and change what it shows."""

from collections.abc import Callable, Sequence
from types import SimpleNamespace

import numpy as np
import pandas as pd

from recsandbox.data.critique import Critique
from recsandbox.data.log import Log
from recsandbox.recommenders.policy import Policy, Request
from recsandbox.support import draws


class PolicyWrapper(Policy):
    def __init__(self, inner: Policy) -> None:
        vars(self).update(vars(inner))
        self.inner, self.uniform = inner, False

    def rank(self, request: Request, may_run_out: bool = False) -> np.ndarray:
        return self.inner.rank(request, may_run_out)

    def start_round(self, number: int) -> None:
        self.inner.start_round(number)

    def add_critiques(self, agents: np.ndarray, critiques: Sequence[Critique]) -> None:
        self.inner.add_critiques(agents, critiques)

    def observe(self, feedback: pd.DataFrame) -> None:
        self.inner.observe(feedback)

    def words_to(self, agents: np.ndarray) -> list[str] | None:
        return self.inner.words_to(agents)


class PrecomputedLists(Policy):
    """Shows each user their own row of `lists`, for tests of the agents themselves."""

    def __init__(self, name: str, log: Log, users: np.ndarray, lists: np.ndarray) -> None:
        super().__init__(name, SimpleNamespace(score=lambda _: None), log)
        self.users, self.lists = users, lists

    def rank(self, request: Request, may_run_out: bool = False) -> np.ndarray:
        lists = self.lists[self.users.searchsorted(request.users), : request.k].astype(np.int32)
        return np.pad(lists, ((0, 0), (0, request.k - lists.shape[1])), constant_values=-1)


class Retrained(PolicyWrapper):
    """Fitted again before each round, on train and on the feedback that `keep` selects."""

    def __init__(
        self, refit: Callable[[Log], Policy], log: Log, keep: Callable[[pd.DataFrame], np.ndarray]
    ) -> None:
        super().__init__(refit(log))
        self.learns = self.shares_learning = True
        self.refit, self.keep, self.grown = refit, keep, log
        self.heard: list[pd.DataFrame] = []

    def observe(self, feedback: pd.DataFrame) -> None:
        self.heard.append(feedback)
        if self.inner.learns:
            self.inner.observe(feedback)

    def start_round(self, number: int) -> None:
        if self.heard:
            feedback, self.heard = pd.concat(self.heard, ignore_index=True), []
            kept, log = feedback[self.keep(feedback)], self.log
            users, items = (
                log.user_ids.get_indexer(kept["user_id"]),
                log.item_ids.get_indexer(kept["item_id"]),
            )
            self.grown = self.grown.concat_latest(users, items, kept["rating"].to_numpy())
            self.inner = self.refit(self.grown)
        super().start_round(number)


class Shuffled(PolicyWrapper):
    """The same pages, with their slots in a random order."""

    def __init__(self, inner: Policy, page_size: int, seed: int) -> None:
        super().__init__(inner)
        self.page_size, self.key = page_size, draws.stream(seed, "shuffle")

    def rank(self, request: Request, may_run_out: bool = False) -> np.ndarray:
        items = self.inner.rank(request, may_run_out)
        luck = draws.uniform(draws.mix(self.key, request.agents)[:, None], items)
        order = np.argsort(
            np.arange(request.k) // self.page_size + luck / 2 + (items < 0) / 2, axis=1
        )
        return np.take_along_axis(items, order, axis=1)


class PinItem(PolicyWrapper):
    """Puts one item of `pool` first in each session, unless the user has it already."""

    def __init__(self, inner: Policy, pool: np.ndarray, seed: int) -> None:
        super().__init__(inner)
        self.pool, self.seed = pool, seed

    @staticmethod
    def item_for(pool: np.ndarray, seed: int, agents: np.ndarray) -> np.ndarray:
        return pool[draws.mix(draws.stream(seed, "promote"), agents) % len(pool)].astype(np.int32)

    def rank(self, request: Request, may_run_out: bool = False) -> np.ndarray:
        item = self.item_for(self.pool, self.seed, request.agents)[:, None]
        fresh = (request.consumed.find(request.users[:, None], item) < 0) & (
            request.exclude != item
        ).all(axis=1, keepdims=True)
        rest = self.inner.rank(
            request._replace(exclude=np.hstack([request.exclude, item])), may_run_out
        )
        return np.where(fresh, np.hstack([item, rest[:, :-1]]), rest)
