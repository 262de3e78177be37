"""Sessions driven by a learner, who chooses each page itself."""

import numpy as np

from recsandbox.agents.brains.base import Brain
from recsandbox.agents.settings import MOST_AGENTS
from recsandbox.environments.rewards.basic import Reward
from recsandbox.environments.session import Sessions
from recsandbox.environments.settings import SessionSettings
from recsandbox.support.errors import RecsandboxError
from recsandbox.support.jit import kernel


class Episodes:
    """`count` sessions side by side, for agents drawn from `users`, whose pages a learner picks."""

    def __init__(
        self,
        count: int,
        brain: Brain,
        session: SessionSettings,
        users: np.ndarray,
        held_out: np.ndarray,
        reward: Reward,
    ) -> None:
        nobody = np.zeros(count, int)
        self.sessions = Sessions(nobody, nobody, brain, session)
        self.users, self.reward, self.log = users, reward, brain.mind.knowledge.train
        self.held_out = held_out
        self.last = np.zeros((count, 3, session.page_size), np.float32)
        """The last page's items, whether each was watched, and its rating or 0."""

    def restart(self, rows: np.ndarray, luck: np.ndarray, user_id: object = None) -> None:
        """A new agent for each row. `luck` is a large random number for each.

        Its id, and so its draws, are those of no agent of a run, so there are none to memorise.
        """
        sessions = self.sessions
        if user_id is None:
            sessions.users[rows] = self.users[luck % len(self.users)]
        elif user_id not in self.log.user_ids:
            raise RecsandboxError(f"The log has no user {user_id!r}. Pick one of log.user_ids.")
        elif (user := self.log.user_ids.get_loc(user_id)) in self.held_out:
            raise RecsandboxError(f"User {user_id!r} is held out by agents.hold_out. Pick another.")
        else:
            sessions.users[rows] = user
        sessions.agent_ids[rows], sessions.round[rows] = np.maximum(luck, MOST_AGENTS), 0
        sessions.memory.forget(rows)
        sessions.begin(rows)
        self.last[rows] = ((-1,), (0,), (0,))

    def show(self, rows: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        """Show these rows their `wanted` items and return the rewards. A barred item leaves its slot empty."""
        sessions, log = self.sessions, self.sessions.consumed
        if (
            wanted.shape != (len(rows), sessions.settings.page_size)
            or wanted.dtype.kind not in "iu"
        ):
            raise RecsandboxError(
                f"A page is {sessions.settings.page_size} whole numbers: rows of log.items."
            )
        items = _allowed(
            rows,
            wanted.astype(np.int64, copy=False),
            sessions.users,
            sessions.shown,
            log.starts,
            log.item,
            log.shape[1],
        )
        page, did = sessions.show(rows, items)
        _record(self.last, rows, items, did.watched, did.rating)
        return self.reward(page, did)

    def masks(self) -> np.ndarray:
        """Rows × items: which may be shown next."""
        allowed = self.sessions.consumed.matrix[self.sessions.users].toarray() == 0
        rows, places = np.nonzero(self.sessions.shown >= 0)
        allowed[rows, self.sessions.shown[rows, places]] = False
        return allowed


# These two are compiled because NumPy's overhead would take most of a single environment's step.
@kernel
def _allowed(
    rows: np.ndarray,
    wanted: np.ndarray,
    users: np.ndarray,
    shown: np.ndarray,
    starts: np.ndarray,
    seen: np.ndarray,
    catalogue: int,
) -> np.ndarray:
    items = np.empty(wanted.shape, np.int32)
    for at, row in enumerate(rows):
        history = seen[starts[users[row]] : starts[users[row] + 1]]
        for slot in range(wanted.shape[1]):
            item = wanted[at, slot]
            if not 0 <= item < catalogue:
                raise RecsandboxError("A page holds rows of log.items, from 0, and not item ids.")
            repeated = item in history or item in shown[row] or item in wanted[at, :slot]
            items[at, slot] = -1 if repeated else item
    return items


@kernel
def _record(
    last: np.ndarray, rows: np.ndarray, items: np.ndarray, watched: np.ndarray, ratings: np.ndarray
) -> None:
    for at, row in enumerate(rows):
        for slot in range(items.shape[1]):
            rated = watched[at, slot] and not np.isnan(ratings[at, slot])
            last[row, 0, slot], last[row, 1, slot] = items[at, slot], watched[at, slot]
            last[row, 2, slot] = ratings[at, slot] if rated else 0
