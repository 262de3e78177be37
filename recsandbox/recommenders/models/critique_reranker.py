"""Any recommender as a conversational one, which answers requests in words and from people with no history."""

from collections.abc import Sequence
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from recsandbox.data import linalg
from recsandbox.data.genres import genres_named
from recsandbox.recommenders.adapters.base import ModelPolicy
from recsandbox.recommenders.adapters.conversational import Answer, Talk
from recsandbox.recommenders.policy import Day, Request
from recsandbox.recommenders.validation import recommender_error
from recsandbox.recommenders.wrappers.critiquing import POOL, Wishes
from recsandbox.support import draws

REMEMBERED = 10_000
LIKE_USERS = 30
VARIETY = 0.5


class CritiqueReranker:
    """A conversational model that re-ranks `inner`'s items by critiques, with some `strength`."""

    def __init__(self, inner: ModelPolicy, strength: float = 1) -> None:
        self.inner, self.log = inner, inner.log
        self.wishes = Wishes(self.log.catalogue, strength)
        self._available = np.ones(self.log.shape[1], bool)
        self._starts: dict[tuple[Any, ...], tuple[np.ndarray, np.ndarray]] = {}

    def start_day(self, day: Day) -> None:
        """Pass the day on, and rank anew if other items are available."""
        self.inner.start_day(day)
        available = self.log.item_ids.isin(day.available)
        if (available != self._available).any():
            self._available, self._starts = available, {}

    def respond(self, talks: Sequence[Talk], k: int) -> list[Answer]:
        """The best `k` ids for each talk."""
        return [Answer(self.inner.item_ids[self.best(talk, k)].tolist()) for talk in talks]

    def best(self, talk: Talk, k: int) -> np.ndarray:
        """The best `k` rows of the catalogue for one talk."""
        pool, asked = self._start(talk)
        (merit,) = self.wishes.merits(pool[None], self.wishes.of([talk.critiques]) + asked)
        if talk.variant:
            merit -= VARIETY * np.log(1e-9 - np.log1p(-draws.uniform(talk.variant, pool)))
        order = pool[np.argsort(-merit, kind="stable")]
        ids = self.inner.item_ids[order].tolist()
        return order[
            list(islice((at for at, item in enumerate(ids) if item not in talk.exclude), k))
        ]

    def _start(self, talk: Talk) -> tuple[np.ndarray, np.ndarray]:
        """What no critique changes: the pool, and the genres that the request names."""
        key = talk.user_id, talk.mentioned, talk.request
        if key not in self._starts:
            if len(self._starts) >= REMEMBERED:
                self._starts.clear()
            asked = (
                genres_named(talk.request, self.log.catalogue)
                if talk.request
                else np.zeros(len(self.wishes.column))
            )
            pool = self._rank(talk.user_id, talk.mentioned).astype(np.int32)
            self._starts[key] = pool, np.r_[asked, 0].astype(np.float32)
        return self._starts[key]

    def _rank(self, user_id: Any, mentioned: tuple[Any, ...]) -> np.ndarray:
        if user_id is not None:
            row = np.array([self.log.user_ids.get_loc(user_id)], np.int32)
            request = Request.outside_sessions(row, POOL, self.log)._replace(
                may_run_out=True, available=self._available
            )
            pool = self.inner.serve(request).items[0]
            return pool[pool >= 0]
        # Someone with no user id gets the scores of the users who chose the items that they mention.
        if not hasattr(self.inner.model, "score"):
            what = "has no score method, which a request with no user needs. Add one."
            raise recommender_error(self.inner.name, what)
        likeness = self._audiences[[self.inner.row_of[item] for item in mentioned]].sum(axis=0).A1
        users = np.argsort(-likeness, kind="stable")[:LIKE_USERS]
        if not likeness.any():
            return np.argsort(-self.log.popularity, kind="stable")[:POOL]
        scores = np.nan_to_num(
            np.asarray(self.inner.model.score(self.inner.user_ids[users])), neginf=0
        )
        return np.argsort(-likeness[users] @ linalg.unit_rows(scores), kind="stable")[:POOL]

    @cached_property
    def _audiences(self) -> Any:
        return linalg.degree_scaled(self.log.matrix, 0.5, 0.5).T.tocsr()
