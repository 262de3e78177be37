"""A fitted recommender as the simulation sees it: row numbers in and out, every answer checked."""

import inspect
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from recsandbox.data import linalg
from recsandbox.data.critique import Critique
from recsandbox.data.log import Log
from recsandbox.support.errors import LLMError, RecommenderError, RecsandboxError
from recsandbox.support.plugins import describe_user_error

VERBS = ("score", "recommend", "recommend_many", "respond")
NO_AGENT = -1
"""The agent id of a request that is not part of a session, such as offline scoring."""


class Request(NamedTuple):
    users: np.ndarray
    agents: np.ndarray
    exclude: np.ndarray
    """A row of items for each agent, padded with -1. Those in `consumed` are left out too."""
    k: int
    consumed: Log
    """Every user's past. It may hold more than the recommender was trained on."""

    @classmethod
    def outside_sessions(cls, users: np.ndarray, k: int, consumed: Log) -> "Request":
        nothing = np.empty((len(users), 0), np.int32)
        return cls(users, np.full(len(users), NO_AGENT), nothing, k, consumed)

    def take(self, which: slice | np.ndarray) -> "Request":
        return self._replace(
            users=self.users[which], agents=self.agents[which], exclude=self.exclude[which]
        )


class Policy:
    def __init__(self, name: str, model: Any, log: Log) -> None:
        self.name, self.model, self.log = name, model, log
        self.user_ids, self.item_ids = log.user_ids.to_numpy(), log.item_ids.to_numpy()
        self.row_of = {item: row for row, item in enumerate(self.item_ids.tolist())}
        if not any(hasattr(model, verb) for verb in VERBS):
            raise self.error("has no recommend(user_id, k, exclude) method. Add one.")
        self.scores = hasattr(model, "score")
        self.per_agent = self.scores and "agent_ids" in inspect.signature(model.score).parameters
        self.learns = hasattr(model, "observe")
        self.shares_learning = self.learns and getattr(model, "learns_across_users", True)
        """Whether what one agent does can change another's pages."""
        self.listens = False
        self.uniform = getattr(model, "uniform", False)
        self.static = self.scores and not self.learns
        """Whether a whole session can be ranked at its start."""

    def serve(self, request: Request) -> tuple[np.ndarray, np.ndarray | None]:
        """The items, and the chance that the policy had of putting each there, if it has one."""
        items = self.rank(request)
        if not self.uniform or request.exclude.size:
            return items, None
        return items, 1 / np.maximum(
            self.allowed_counts(request)[:, None] - np.arange(request.k), 1
        )

    def allowed_counts(self, request: Request) -> np.ndarray:
        return (
            self.log.shape[1]
            - request.consumed.activity[request.users]
            - (request.exclude >= 0).sum(axis=1)
        )

    def rank(self, request: Request, may_run_out: bool = False) -> np.ndarray:
        """Agents × k items, best first, padded with -1 where there are too few."""
        if not self.scores:
            blocks = linalg.blocks(len(request.users), 1, cells=512)
            return np.vstack([self._from_lists(request.take(b), may_run_out) for b in blocks])
        if self.per_agent or request.exclude.size:
            return self._from_scores(request)
        _, first, clones = np.unique(request.users, return_index=True, return_inverse=True)
        return self._from_scores(request.take(first))[clones]

    def start_round(self, number: int) -> None:
        if hasattr(self.model, "start_round"):
            with self.calling("start_round"):
                self.model.start_round(number)

    def observe(self, feedback: pd.DataFrame) -> None:
        with self.calling("observe"):
            self.model.observe(feedback)

    def add_critiques(self, agents: np.ndarray, critiques: Sequence[Critique]) -> None:
        """For a policy that `listens`."""

    def words_to(self, agents: np.ndarray) -> list[str] | None:
        """What it said with its last pages, if anything."""
        return None

    def error(self, what: str) -> RecommenderError:
        return RecommenderError(f"Recommender '{self.name}' {what}")

    @contextmanager
    def calling(self, doing: str) -> Iterator[None]:
        try:
            yield
        except (RecommenderError, LLMError):  # a spent budget or a dead server stops the whole run
            raise
        except RecsandboxError as error:
            raise self.error(f"failed in {doing}: {error}") from error
        except Exception as error:
            raise self.error(f"failed in {doing} with {describe_user_error(error)}") from error

    def _from_scores(self, request: Request) -> np.ndarray:
        best = np.empty((len(request.users), request.k), np.int32)
        for block in linalg.blocks(len(best), self.log.shape[1]):
            users, agents, exclude, k, consumed = request.take(block)
            ids = self.user_ids[users]
            with self.calling(f"score, for a batch that starts with user {ids[0]},"):
                scores = self.model.score(ids, **{"agent_ids": agents} if self.per_agent else {})
                scores = np.asarray(scores.detach().cpu() if hasattr(scores, "detach") else scores)
                if scores.dtype != np.float32:
                    scores = scores.astype(np.float64, copy=False)
            if scores.shape != (len(users), self.log.shape[1]):
                raise self.error(
                    f"gave scores of shape {scores.shape}, not {(len(users), self.log.shape[1])}. "
                    "Return a row for each user and a column for each row of log.items."
                )
            best[block] = linalg.top_k(scores, k, consumed.matrix, users, exclude)
        if (broken := best[:, 0] == linalg.HAS_NAN).any():
            user = self.log.user_ids[request.users[broken][0]]
            raise self.error(f"gave user {user} a NaN score. Use -inf for an item not to be shown.")
        return best

    def excludes(self, request: Request, past: Log) -> list[set[Any]]:
        """For each agent, the ids of its user's items in `past` and of its row of `exclude`."""
        rows = (past.item[past.rows_of(user)] for user in request.users.tolist())
        return [
            {*self.item_ids[own].tolist(), *self.item_ids[more[more >= 0]].tolist()}
            for own, more in zip(rows, request.exclude, strict=True)
        ]

    def checked(self, user: Any, items: list[Any], exclude: Container[Any]) -> list[int]:
        """The rows of a model's items, if they are known, allowed and distinct."""
        rows = [self._row(user, item, exclude) for item in items]
        if len(set(rows)) < len(rows):
            raise self.error(f"gave user {user} a repeated item: {items}. List each item once.")
        return rows

    def _from_lists(self, request: Request, may_run_out: bool) -> np.ndarray:
        """The model is not told what was consumed after train. A list that holds some of that is
        asked for again, longer."""
        best = np.empty((len(request.users), request.k), np.int32)
        waiting, length = np.arange(len(best)), request.k
        enough = request.k + int((request.consumed.activity - self.log.activity).max())
        while len(waiting):
            part = request.take(waiting)._replace(k=length)
            ranked = self._lists(part, may_run_out or length > request.k)
            has_more = (ranked[:, -1] >= 0) & (length < enough)
            ranked[request.consumed.find(part.users[:, None], ranked) >= 0] = -1
            best[waiting] = linalg.packed(ranked)[:, : request.k]
            waiting, length = waiting[has_more & (best[waiting, -1] < 0)], min(3 * length, enough)
        return best

    def _lists(self, request: Request, may_run_out: bool) -> np.ndarray:
        users, excludes = self.user_ids[request.users].tolist(), self.excludes(request, self.log)
        lists = self._ask(users, request.k, [exclude.copy() for exclude in excludes])
        # A model may know only the items of train, so it has run out once those are used up.
        lenient = may_run_out or getattr(self.model, "may_run_out", False)
        trained = 0 if lenient else np.count_nonzero(self.log.popularity)
        best = np.full((len(users), request.k), -1, np.int32)
        for at, (user, items, exclude) in enumerate(zip(users, lists, excludes, strict=True)):
            rows = self.checked(user, items, exclude)
            if len(rows) < min(request.k, trained - len(exclude)):
                raise self.error(
                    f"gave user {user} too few items: {len(rows)} of {request.k}. Filter by "
                    "exclude before cutting to k, or set may_run_out = True on the model."
                )
            best[at, : len(rows)] = rows
        return best

    def _ask(self, users: list[Any], k: int, excludes: list[set[Any]]) -> list[list[Any]]:
        if hasattr(self.model, "recommend_many"):
            with self.calling(f"recommend_many, for a batch that starts with user {users[0]},"):
                answers = list(self.model.recommend_many(users, k, excludes))
            if len(answers) != len(users):
                raise self.error(
                    f"gave {len(answers)} lists for {len(users)} users. Give one each."
                )
            return [self.listed(user, items, k) for user, items in zip(users, answers, strict=True)]
        lists = []
        for user, exclude in zip(users, excludes, strict=True):
            with self.calling(f"recommend, for user {user},"):
                lists.append(self.listed(user, self.model.recommend(user, k, exclude), k))
        return lists

    def listed(self, user: Any, items: Any, k: int) -> list[Any]:
        if isinstance(items, str | set | Mapping | pd.DataFrame) or not hasattr(items, "__iter__"):
            raise self.error(
                f"gave user {user} a {type(items).__name__}. Return a list of item ids."
            )
        return list(islice(items.tolist() if hasattr(items, "tolist") else items, k))

    def _row(self, user: Any, item: Any, exclude: Container[Any]) -> int:
        row = None if isinstance(item, list | dict | np.ndarray) else self.row_of.get(item)
        if row is None:
            example = next(iter(self.row_of))
            if isinstance(item, Sequence) != isinstance(example, str) or not np.isscalar(item):
                raise self.error(
                    f"gave user {user} the id {item!r}, of the wrong type. Return ids as log.items "
                    f"has them, such as {example!r}."
                )
            raise self.error(
                f"gave user {user} the unknown item {item!r}. Return ids from log.items, not "
                "positions."
            )
        if item in exclude:
            raise self.error(
                f"gave user {user} the excluded item {item!r}. Leave out all of exclude."
            )
        return row
