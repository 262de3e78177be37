"""Episodes driven by a learner, who chooses each page itself."""

from typing import Any

import numpy as np

from recsandbox.agents.returns.model import NEVER
from recsandbox.agents.settings import MOST_AGENTS
from recsandbox.environments.gym.interfaces import Interface
from recsandbox.environments.gym.situation import Situation
from recsandbox.environments.job import Job
from recsandbox.environments.recorder import BROWSING, FAILED, LEFT
from recsandbox.environments.rewards.basic import Reward
from recsandbox.environments.schedule import Schedule
from recsandbox.environments.session import Sessions
from recsandbox.support import draws
from recsandbox.support.errors import RecsandboxError

_IDS = 2**53


class Episodes:
    """`count` episodes side by side, for agents of a job's population. On a timeline, one spans its days."""

    def __init__(
        self, count: int, job: Job, held_out: np.ndarray, interface: Interface, reward: Reward
    ) -> None:
        nobody, self.known = np.zeros(count, int), job.brain.mind.knowledge
        self.sessions = Sessions(nobody, nobody, job.brain, job.session, timeline=job.timeline)
        self.schedule = Schedule(self.sessions, job.returns)
        self.users, self.held_out = job.population.users, held_out
        self.interface, self.reward, self.log = interface, reward, interface.log
        self._luck = np.random.default_rng().integers(_IDS, size=count)
        self._available: dict[int, np.ndarray] = {}

    def seed(self, rows: Any, seeds: Any) -> None:
        """Make these rows' next episodes a function of their `seeds`."""
        self._luck[rows] = draws.mix(0, np.asarray(seeds % _IDS, np.int64))

    def restart(self, rows: np.ndarray, user_id: object = None) -> None:
        """A new agent for each row, at the start of its first visit.

        Its id, and so its draws, are those of no agent of a run, so there are none to memorise.
        """
        self._luck[rows] = luck = draws.mix(self._luck[rows], 1) % _IDS
        users = self.users[luck % len(self.users)]
        if user_id is not None:
            if user_id not in self.log.user_ids:
                raise RecsandboxError(f"The log has no user {user_id!r}. Pick one of log.user_ids.")
            users[:] = self.log.user_ids.get_loc(user_id)
            if np.isin(users, self.held_out).any():
                raise RecsandboxError(
                    f"User {user_id!r} is held out by agents.hold_out. Pick another."
                )
        self.sessions.replace(rows, np.maximum(luck, MOST_AGENTS), users)
        self.sessions.begin(rows)

    def situation(self, rows: np.ndarray) -> Situation:
        """Where these rows stand."""
        sessions, exclude, available = self.sessions, self.sessions.shown[rows], None
        if sessions.timeline:
            days = sessions.day[rows]
            exclude = np.hstack([exclude, sessions.rests.on(rows, days)])
            for day in set(days.tolist()) - self._available.keys():
                self._available[day] = self.known.calendar.available(day)
            available = np.array([self._available[day] for day in days.tolist()]).reshape(
                -1, self.log.shape[1]
            )
        return Situation(
            sessions.users[rows],
            sessions.progress(rows),
            exclude,
            sessions.brain.mind.knowledge.consumed,
            available,
        )

    def act(self, rows: np.ndarray, now: Situation, actions: Any) -> np.ndarray:
        """Show these rows, who stand as in `now`, the pages of their actions. Returns the rewards."""
        sessions = self.sessions
        items = self.interface.pages(now, actions, sessions.settings.page_size)
        rewards = self.reward(*sessions.show(rows, items))
        if sessions.timeline and len(over := rows[sessions.ended[rows] != BROWSING]):
            self.schedule.after(over, sessions.close(over))
            day = self.schedule.next_day[over]
            returns = (day != NEVER) & (day <= sessions.days)
            sessions.begin(over[returns], day[returns])
        return rewards

    def endings(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each row: whether its agent left, whether a limit or a failure ended it, and if it failed."""
        ended = self.sessions.ended
        is_over, failed = ended != BROWSING, ended == FAILED
        left = (
            is_over & ~failed & (self.schedule.next_day == NEVER)
            if self.sessions.timeline
            else ended == LEFT
        )
        return left, is_over & ~left, failed
