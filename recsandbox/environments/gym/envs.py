"""The Gymnasium view of browsing, for one agent and for many."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from recsandbox.environments.gym.episodes import Episodes
from recsandbox.environments.gym.interfaces import Observation
from recsandbox.environments.gym.trained import TrainedPolicy
from recsandbox.environments.recorder import BROWSING
from recsandbox.support.errors import RecsandboxError


class _Episodic:
    """What the two forms share."""

    is_batched: bool

    def __init__(self, episodes: Episodes) -> None:
        self.episodes, self.log = episodes, episodes.log
        self.item_vectors = episodes.interface.item_vectors
        self._now = episodes.situation(episodes.sessions.rows[:0])

    def action_mask(self) -> np.ndarray:
        """Which items may be shown next; in the vector form, a row for each environment."""
        return self._now.allowed()[slice(None) if self.is_batched else 0]

    def action_masks(self) -> np.ndarray:
        """That mask once for each slot, as maskable algorithms take it for a page."""
        return np.tile(self.action_mask(), self.episodes.sessions.settings.page_size)

    def as_recommender(self, policy: Any, name: str = "policy") -> dict[str, Any]:
        """An entry for a config's `recommenders`, on the same data and seed.

        `policy` has Stable-Baselines3's `predict`, or is a function from an observation to an action.
        """
        return {
            "name": name,
            "use": TrainedPolicy(policy, self.episodes.interface, self.is_batched),
        }

    def _observe(self) -> Observation:
        self._now = self.episodes.situation(self.episodes.sessions.rows)
        seen = self.episodes.interface.observe(self._now)
        return seen if self.is_batched else {name: values[0] for name, values in seen.items()}


class BrowseEnv(_Episodic, gymnasium.Env):
    """One agent. An episode is a session or, on a timeline, all of the agent's visits.

    It is `terminated` when the agent leaves, and `truncated` at the limit of pages or of days.
    """

    is_batched = False

    def __init__(self, episodes: Episodes) -> None:
        super().__init__(episodes)
        self.observation_space = episodes.interface.observation_space
        self.action_space = episodes.interface.action_space

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """Start an episode for a random user, or for `options["user_id"]`."""
        super().reset(seed=seed)
        if seed is not None:
            self.episodes.seed(0, seed)
        self.episodes.restart(self.episodes.sessions.rows, (options or {}).get("user_id"))
        return self._observe(), {}

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        """Show the page that an action gives."""
        sessions = self.episodes.sessions
        if sessions.ended[0] != BROWSING:
            raise RecsandboxError("No episode is under way. Call reset().")
        reward = self.episodes.act(sessions.rows, self._now, np.asarray(action)[None])
        left, stopped, failed = (bool(flags[0]) for flags in self.episodes.endings())
        return self._observe(), float(reward[0]), left, stopped, {"failed": failed}


class BrowseVectorEnv(_Episodic, VectorEnv):
    """Many episodes in one batch. One that ends is restarted by the next step."""

    is_batched = True
    metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP}

    def __init__(self, episodes: Episodes) -> None:
        super().__init__(episodes)
        self.num_envs = len(episodes.sessions.rows)
        self.single_observation_space = episodes.interface.observation_space
        self.single_action_space = episodes.interface.action_space
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[Observation, dict[str, Any]]:
        """Start every episode anew, or those in `options["reset_mask"]`. One seed counts up along the rows."""
        rows, options = self.episodes.sessions.rows, options or {}
        mask = np.asarray(options.get("reset_mask", rows >= 0))
        seeds = np.array(seed, object)
        if seeds.ndim == 0 and seed is not None:
            seeds = seeds + rows.astype(object)
        if mask.shape != rows.shape or mask.dtype != bool or seeds.shape not in ((), rows.shape):
            raise RecsandboxError(
                f"A list of seeds has {self.num_envs} entries, and a reset_mask as many of True and False."
            )
        if len(seeded := rows[mask & np.not_equal(seeds, np.array(None))]):
            self.episodes.seed(seeded, seeds[seeded])
        self.episodes.restart(rows[mask], options.get("user_id"))
        return self._observe(), {}

    def step(
        self, actions: Any
    ) -> tuple[Observation, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        """Show each agent the page that its row of `actions` gives."""
        episodes, rewards, actions = self.episodes, np.zeros(self.num_envs), np.asarray(actions)
        if len(actions) != self.num_envs:
            raise RecsandboxError(f"Give an action for each of the {self.num_envs} environments.")
        rows, over = episodes.sessions.active, np.flatnonzero(episodes.sessions.ended != BROWSING)
        if len(rows):
            rewards[rows] = episodes.act(rows, episodes.situation(rows), actions[rows])
        episodes.restart(over)
        left, stopped, failed = episodes.endings()
        return self._observe(), rewards, left, stopped, {"failed": failed, "_failed": failed}
