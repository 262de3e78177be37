"""Feeds that wrap any other feed and change what it shows."""

import numpy as np

from recsandbox.data import matrices
from recsandbox.data.log import Log
from recsandbox.recommenders.feed import Feed, Request


class Layer(Feed):
    def __init__(self, inner: Feed) -> None:
        vars(self).update(vars(inner))
        self.inner = inner


class SetAside(Layer):
    """Never shows a user their rows of `aside`, and never tells the recommender what those are."""

    def __init__(self, inner: Feed, aside: Log) -> None:
        super().__init__(inner)
        self.aside = aside

    def rank(self, request: Request, may_run_out: bool = False) -> np.ndarray:
        best = np.empty((len(request.users), request.k), np.int32)
        # Users with like numbers of rows go together, so that little padding is needed.
        order = np.argsort(self.aside.activity[request.users], kind="stable")
        for block in matrices.blocks(len(order), 1, cells=512):
            part = request.take(order[block])
            aside = self.aside.padded(part.users)
            if self.scores:
                ranked = self.inner.rank(part._replace(exclude=np.hstack([part.exclude, aside])))
            else:
                ranked = self.inner.rank(part._replace(k=part.k + aside.shape[1]), may_run_out=True)
                ranked[self.aside.find(part.users[:, None], ranked) >= 0] = -1
                ranked = np.take_along_axis(ranked, np.argsort(ranked < 0, kind="stable"), axis=1)
            best[order[block]] = ranked[:, : request.k]
        return best
