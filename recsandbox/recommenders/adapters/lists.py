"""The adapter for a model with `recommend` or `recommend_many`."""

from typing import Any

import numpy as np

from recsandbox.data import linalg, topk
from recsandbox.recommenders.adapters.base import ModelPolicy
from recsandbox.recommenders.policy import Request, Slate
from recsandbox.recommenders.validation import calling, recommender_error

BATCH = 512


class ListPolicy(ModelPolicy):
    """Shows each agent the list of ids that the model gives for its user."""

    def serve(self, request: Request) -> Slate:
        """The model's lists, checked, without what each user has consumed."""
        batches = linalg.blocks(len(request.users), 1, cells=BATCH)
        return Slate(np.vstack([self._unconsumed(request.take(batch)) for batch in batches]))

    def _unconsumed(self, request: Request) -> np.ndarray:
        # The model is not told what was consumed after train, so it is asked again for a longer list.
        best = np.empty((len(request.users), request.k), np.int32)
        waiting, length = np.arange(len(best)), request.k
        enough = request.k + int((request.consumed.activity - self.log.activity).max())
        while len(waiting):
            lenient = request.may_run_out or length > request.k
            part = request.take(waiting)._replace(k=length, may_run_out=lenient)
            ranked = self._checked(part)
            has_more = (ranked[:, -1] >= 0) & (length < enough)
            ranked[request.consumed.find(part.users[:, None], ranked) >= 0] = -1
            best[waiting] = topk.packed(ranked)[:, : request.k]
            waiting, length = waiting[has_more & (best[waiting, -1] < 0)], min(3 * length, enough)
        return best

    def _checked(self, request: Request) -> np.ndarray:
        users, excludes = self.user_ids[request.users].tolist(), self._excludes(request, self.log)
        lists = self._ask(users, request.k, [exclude.copy() for exclude in excludes])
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

    def _ask(self, users: list[Any], k: int, excludes: list[set[Any]]) -> list[list[Any]]:
        if hasattr(self.model, "recommend_many"):
            with calling(
                self.name, f"recommend_many, for a batch that starts with user {users[0]},"
            ):
                answers = list(self.model.recommend_many(users, k, excludes))
            if len(answers) != len(users):
                what = f"gave {len(answers)} lists for {len(users)} users. Give one each."
                raise recommender_error(self.name, what)
            return [self._first(user, items, k) for user, items in zip(users, answers, strict=True)]
        lists = []
        for user, exclude in zip(users, excludes, strict=True):
            with calling(self.name, f"recommend, for user {user},"):
                lists.append(self._first(user, self.model.recommend(user, k, exclude), k))
        return lists
