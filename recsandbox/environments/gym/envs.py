"""The Gymnasium view of browsing, for one agent and for many."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from recsandbox.environments.gym.episodes import Episodes
from recsandbox.environments.recorder import BROWSING, FAILED, LEFT
from recsandbox.support.errors import RecsandboxError

Observation = dict[str, Any]
_IDS = 2**53


def _spaces(episodes: Episodes) -> tuple[spaces.Dict, spaces.MultiDiscrete]:
    (users, items), session = episodes.log.shape, episodes.sessions.settings
    page, ratings = (
        (session.page_size,),
        np.nan_to_num(episodes.sessions.brain.mind.knowledge.log.rating),
    )
    observation = {
        "user": spaces.Discrete(users),
        "page": spaces.Discrete(session.max_pages + 1),
        "items": spaces.Box(-1, items - 1, page, np.int64),
        "watched": spaces.MultiBinary(session.page_size),
        "ratings": spaces.Box(min(ratings.min(), 0), max(ratings.max(), 1), page, np.float32),
    }
    return spaces.Dict(observation), spaces.MultiDiscrete(np.full(page, items))


def _observe(episodes: Episodes, rows: int | slice) -> Observation:
    last = episodes.last[rows]
    return {
        "user": episodes.sessions.users[rows].astype(np.int64),
        "page": episodes.sessions.pages[rows].astype(np.int64),
        "items": last[..., 0, :].astype(np.int64),
        "watched": last[..., 1, :].astype(np.int8),
        "ratings": last[..., 2, :].copy(),
    }


class BrowseEnv(gymnasium.Env):
    """One agent, with a session as its episode. Leaving is `terminated`, and the page limit `truncated`."""

    def __init__(self, episodes: Episodes) -> None:
        self.episodes, self.log = episodes, episodes.log
        self.observation_space, self.action_space = _spaces(episodes)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """Start a session for a random user, or for `options["user_id"]`."""
        super().reset(seed=seed)
        luck = (self.np_random.random(1) * _IDS).astype(np.int64)
        self.episodes.restart(self.episodes.sessions.rows, luck, (options or {}).get("user_id"))
        return _observe(self.episodes, 0), {}

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        """Show a page, given as rows of `log.items`."""
        sessions = self.episodes.sessions
        if sessions.ended[0] != BROWSING:
            raise RecsandboxError("The session is over. Call reset().")
        reward = self.episodes.show(sessions.rows, np.asarray(action)[None])
        ended = int(sessions.ended[0])
        truncated, info = ended not in (BROWSING, LEFT), {"failed": ended == FAILED}
        return _observe(self.episodes, 0), float(reward[0]), ended == LEFT, truncated, info

    def action_mask(self) -> np.ndarray:
        """Which items may be shown next."""
        return self.episodes.masks()[0]


class BrowseVectorEnv(VectorEnv):
    """Many sessions in one batch. One that ends is restarted by the next step."""

    metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP}

    def __init__(self, episodes: Episodes) -> None:
        self.episodes, self.log, self.num_envs = episodes, episodes.log, len(episodes.last)
        self.single_observation_space, self.single_action_space = _spaces(episodes)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """Start every session anew, for random users or for `options["user_id"]`."""
        super().reset(seed=seed)
        self._restart(self.episodes.sessions.rows, (options or {}).get("user_id"))
        return _observe(self.episodes, slice(None)), {}

    def step(
        self, actions: Any
    ) -> tuple[Observation, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        """Show each agent its row of `actions`."""
        sessions, rewards = self.episodes.sessions, np.zeros(self.num_envs)
        rows, over = sessions.active, np.flatnonzero(sessions.ended != BROWSING)
        rewards[rows] = self.episodes.show(rows, np.asarray(actions)[rows])
        self._restart(over)
        left, failed = sessions.ended == LEFT, sessions.ended == FAILED
        truncated, info = (
            (sessions.ended != BROWSING) & ~left,
            {"failed": failed, "_failed": failed},
        )
        return _observe(self.episodes, slice(None)), rewards, left, truncated, info

    def action_mask(self) -> np.ndarray:
        """Environments × items: which may be shown next."""
        return self.episodes.masks()

    def _restart(self, rows: np.ndarray, user_id: object = None) -> None:
        self.episodes.restart(rows, self.np_random.integers(_IDS, size=len(rows)), user_id)
