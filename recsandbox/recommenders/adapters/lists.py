"""The adapter for a model with `recommend` or `recommend_many`."""

from typing import Any

import numpy as np

from recsandbox.data import linalg, topk
from recsandbox.data.log import Log
from recsandbox.recommenders.adapters.base import ModelPolicy
from recsandbox.recommenders.policy import Request, Slate
from recsandbox.recommenders.validation import calling, recommender_error

BATCH = 512


class ListPolicy(ModelPolicy):
    """Shows each agent the list of ids that the model gives for its user."""

    def __init__(self, name: str, model: Any, log: Log) -> None:
        super().__init__(name, model, log)
        self._trained_on = log.consumed
        self._is_batched = hasattr(model, "recommend_many")
        method = "recommend_many" if self._is_batched else "recommend"
        self.capabilities = self.capabilities._replace(follows=self._takes(method, "recent"))

    def serve(self, request: Request) -> Slate:
        """The model's lists, checked, without what is consumed or unavailable."""
        batches = linalg.blocks(len(request.users), 1, cells=BATCH)
        return Slate(np.vstack([self._unconsumed(request.take(batch)) for batch in batches]))

    def _unconsumed(self, request: Request) -> np.ndarray:
        # The model is not told what was consumed after train, so it is asked again for a longer list.
        best = np.empty((len(request.users), request.k), np.int32)
        waiting, length = np.arange(len(best)), request.k
        enough = request.k + int((request.consumed.activity - self._trained_on.activity).max())
        enough += 0 if request.available is None else int((~request.available).sum())
        while len(waiting):
            lenient = request.may_run_out or length > request.k
            part = request.take(waiting)._replace(k=length, may_run_out=lenient)
            ranked = self._checked(part)
            has_more = (ranked[:, -1] >= 0) & (length < enough)
            ranked[part.bars(ranked)] = -1
            best[waiting] = topk.packed(ranked)[:, : request.k]
            waiting, length = waiting[has_more & (best[waiting, -1] < 0)], min(3 * length, enough)
        return best

    def _checked(self, request: Request) -> np.ndarray:
        users, excludes = (
            self.user_ids[request.users].tolist(),
            self._excludes(request, self._trained_on),
        )
        lists = self._ask(users, request.k, [exclude.copy() for exclude in excludes], request)
        # A model may know only the items of train, so it has run out once those are used up.
        lenient = request.may_run_out or getattr(self.model, "may_run_out", False)
        trained = 0 if lenient else np.count_nonzero(self.log.popularity)
        best = np.full((len(users), request.k), -1, np.int32)
        for at, (user, items, exclude) in enumerate(zip(users, lists, excludes, strict=True)):
            rows = self._rows(user, items, exclude)
            if len(rows) < min(request.k, trained - len(exclude)):
                fix = (
                    "Filter by exclude before cutting to k, or set may_run_out = True on the model."
                )
                raise self._error(user, f"too few items: {len(rows)} of {request.k}. {fix}")
            best[at, : len(rows)] = rows
        return best

    def _ask(
        self, users: list[Any], k: int, excludes: list[set[Any]], request: Request
    ) -> list[list[Any]]:
        follows = self.capabilities.follows
        recent = (
            [self.item_ids[row[row >= 0]].tolist() for row in self._recent(request)]
            if follows
            else []
        )
        if self._is_batched:
            more: dict[str, Any] = {"recent": recent} if follows else {}
            with calling(
                self.name, f"recommend_many, for a batch that starts with user {users[0]},"
            ):
                answers = list(self.model.recommend_many(users, k, excludes, **more))
            if len(answers) != len(users):
                what = f"gave {len(answers)} lists for {len(users)} users. Give one each."
                raise recommender_error(self.name, what)
            return [self._first(user, items, k) for user, items in zip(users, answers, strict=True)]
        lists = []
        for at, (user, exclude) in enumerate(zip(users, excludes, strict=True)):
            more = {"recent": recent[at]} if follows else {}
            with calling(self.name, f"recommend, for user {user},"):
                lists.append(self._first(user, self.model.recommend(user, k, exclude, **more), k))
        return lists
