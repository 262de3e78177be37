"""What a learner observes, and how its action becomes a page. All of it comes from train."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium import spaces

from recsandbox.data import history, linalg
from recsandbox.data.history import History
from recsandbox.data.log import Log, mean_by
from recsandbox.data.transitions import summed
from recsandbox.environments.gym.situation import Situation
from recsandbox.environments.settings import SessionSettings
from recsandbox.recommenders.models.als import ALS
from recsandbox.recommenders.models.base import on_grid
from recsandbox.support.errors import RecsandboxError

Observation = dict[str, Any]
TASTES, CANDIDATES, HISTORY = 8, 20, 10
_FADING = (0.25 * 0.75 ** np.arange(HISTORY)).astype(np.float32)


class Interface(ABC):
    """The spaces of an environment over `log`, whose episodes last up to `days` days."""

    kinds, meaning = "iuf", "finite numbers"

    def __init__(self, log: Log, session: SessionSettings, days: int, seed: int) -> None:
        self.log, self.session, self.days, self.seed = log, session, days, seed
        users, items = _factors(log, TASTES, seed)
        # Rotated so that the broadest taste comes first.
        axes = np.linalg.eigh(items.T @ items)[1][:, ::-1]
        liking = (
            mean_by(log.item, log.rating - np.nanmean(log.rating), log.shape[1], 5)
            if log.liked_above is not None
            else 0 * log.popularity
        )
        self.item_vectors = np.c_[
            _unit(items @ axes), _unit(np.log1p(log.popularity)) / 2, _unit(liking) / 4
        ]
        """A row for each item: its tastes, its popularity and its mean rating, each from -1 to 1."""
        self.states = np.c_[linalg.unit_rows(users @ axes), _unit(np.log1p(log.activity))].astype(
            np.float32
        )
        self._latest = np.ascontiguousarray(History.of(log).latest()[:, :HISTORY])

    @property
    def observation_space(self) -> spaces.Dict:
        """The space of one agent's observation."""
        sizes = {"state": TASTES + 1, "recent": TASTES + 2, "progress": 2}
        boxes: dict[str, spaces.Space] = {name: _box(size) for name, size in sizes.items()}
        return spaces.Dict(boxes | {"watched": spaces.MultiBinary(self.session.page_size)})

    @property
    @abstractmethod
    def action_space(self) -> spaces.Space:
        """The space of one agent's action."""

    def observe(self, now: Situation) -> Observation:
        """The observations of a batch."""
        day, page, _, _, watched, _ = now.progress
        progress = np.empty((len(day), 2), np.float32)
        progress[:, 0], progress[:, 1] = page / self.session.max_pages, day / self.days
        watches = history.continued(now.progress.recent, self._latest[now.users])
        return {
            "state": self.states[now.users],
            "recent": summed(self.item_vectors, watches, _FADING),
            "progress": progress,
            "watched": watched,
        } | self._own(now, watches)

    def pages(self, now: Situation, actions: Any, k: int) -> np.ndarray:
        """The rows of `log.items` that each agent's action shows, padded with -1 to `k`."""
        actions, shape = np.asarray(actions), self.action_space.shape or ()
        if (
            actions.shape != (len(now.users), *shape)
            or actions.dtype.kind not in self.kinds
            or not np.isfinite(actions).all()
        ):
            raise RecsandboxError(f"An action is {shape[0]} {self.meaning}.")
        return self._pages(now, actions, k)

    @abstractmethod
    def _pages(self, now: Situation, actions: np.ndarray, k: int) -> np.ndarray: ...

    def _own(self, now: Situation, watches: np.ndarray) -> Observation:
        """What only this kind of action needs to see."""
        return {}


class PageActions(Interface):
    """An action names the items. One that is not allowed wastes its slot."""

    kinds, meaning = "iu", "whole numbers: rows of log.items"

    @property
    def observation_space(self) -> spaces.Dict:
        """The usual space, with the user's and the items' rows."""
        (users, items), page, ratings = (
            self.log.shape,
            (self.session.page_size,),
            np.nan_to_num(self.log.rating),
        )
        return spaces.Dict({
            **super().observation_space,
            "user": spaces.Discrete(users),
            "page": spaces.Discrete(self.session.max_pages + 1),
            "shown": spaces.Box(-1, items - 1, page, np.int64),
            "ratings": spaces.Box(min(ratings.min(), 0), max(ratings.max(), 1), page, np.float32),
            "history": spaces.Box(-1, items - 1, (HISTORY,), np.int32),
        })  # fmt: skip

    @cached_property
    def action_space(self) -> spaces.Space:
        """A row of `log.items` for each slot."""
        return spaces.MultiDiscrete(np.full(self.session.page_size, self.log.shape[1]))

    def _own(self, now: Situation, watches: np.ndarray) -> Observation:
        _, page, _, shown, _, ratings = now.progress
        rows = {"user": now.users.astype(np.int64), "page": page.astype(np.int64), "shown": shown}
        return rows | {"ratings": ratings, "history": watches}

    def _pages(self, now: Situation, actions: np.ndarray, k: int) -> np.ndarray:
        return now.screened(actions.astype(np.int64, copy=False), k)


class VectorActions(Interface):
    """An action is a vector, and the page holds the allowed items whose own vectors fit it best."""

    @cached_property
    def action_space(self) -> spaces.Space:
        """As long as a row of `item_vectors`."""
        return _box(self.item_vectors.shape[1])

    def _pages(self, now: Situation, actions: np.ndarray, k: int) -> np.ndarray:
        return now.best(on_grid(actions, axis=1) @ self._columns, k)

    @cached_property
    def _columns(self) -> np.ndarray:
        return on_grid(self.item_vectors, axis=None).T.copy()


class ScoreActions(Interface):
    """An action scores the best allowed items of `als`, and the page holds those with the highest."""

    @property
    def observation_space(self) -> spaces.Dict:
        """The usual space, with a vector for each candidate."""
        return spaces.Dict(
            {**super().observation_space, "candidates": _box(CANDIDATES, TASTES + 2)}
        )

    @cached_property
    def action_space(self) -> spaces.Space:
        """A score for each candidate."""
        return _box(CANDIDATES)

    def _own(self, now: Situation, watches: np.ndarray) -> Observation:
        candidates = self._candidates(now)
        return {"candidates": self.item_vectors[candidates] * (candidates >= 0)[..., None]}

    def _pages(self, now: Situation, actions: np.ndarray, k: int) -> np.ndarray:
        candidates = self._candidates(now)
        order = np.argsort(
            np.where(candidates >= 0, -actions.astype(float), np.inf), axis=1, kind="stable"
        )
        ranked = np.take_along_axis(candidates, order, axis=1)
        return np.pad(ranked, ((0, 0), (0, k)), constant_values=-1)[:, :k].copy()

    def _candidates(self, now: Situation) -> np.ndarray:
        users, items = self._als
        return now.best(users[now.users] @ items.T, CANDIDATES)

    @cached_property
    def _als(self) -> tuple[np.ndarray, np.ndarray]:
        return _factors(self.log, ALS.Options().dim, self.seed)


INTERFACES: dict[str, type[Interface]] = {
    "page": PageActions,
    "vector": VectorActions,
    "scores": ScoreActions,
}


def _factors(log: Log, dim: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    model = ALS(seed, dim=dim)
    model.fit(log)
    return model.users, model.items.T


def _unit(values: np.ndarray) -> np.ndarray:
    return (values / max(np.abs(values).max(), 1e-9)).astype(np.float32)


def _box(*shape: int) -> spaces.Box:
    return spaces.Box(-1, 1, shape, np.float32)
