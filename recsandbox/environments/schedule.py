"""On which day each agent next visits."""

import numpy as np

from recsandbox.agents.returns.model import NEVER, ReturnModel
from recsandbox.environments.recorder import FAILED, Columns
from recsandbox.environments.session import Sessions

WEEK = 7
"""Visits are drawn this far past the last day, so that retention can be measured to the end."""


class Schedule:
    """The `next_day` of each row of `sessions`, or `NEVER`. With no `returns`, it is always tomorrow."""

    def __init__(self, sessions: Sessions, returns: ReturnModel | None) -> None:
        self.sessions, self.returns = sessions, returns
        self.next_day, self.shift = (
            np.zeros(len(sessions.rows), np.int32),
            np.zeros((len(sessions.rows), 2)),
        )
        self._draw(sessions.rows, self.next_day.copy())

    def due(self, day: int) -> np.ndarray:
        """Whether each row is to visit on this day. One that was kept from a visit draws another."""
        missed = np.flatnonzero((self.next_day != NEVER) & (self.next_day < day))
        self._draw(missed, np.full(len(missed), day - 1, np.int32))
        return self.next_day == day

    def after(self, rows: np.ndarray, visits: Columns) -> None:
        """Draw the next visits of the rows that have just had these rows of the sessions table."""
        if self.returns:
            self.shift[rows] = np.nan_to_num(self.returns.shift(visits))
        self._draw(rows, self.sessions.day[rows])
        self.next_day[rows[visits["ended"] == FAILED]] = NEVER

    def _draw(self, rows: np.ndarray, after: np.ndarray) -> None:
        sessions = self.sessions
        who = sessions.agent_ids[rows], sessions.users[rows]
        self.next_day[rows] = (
            self.returns.next_visits(*who, after, self.shift[rows], sessions.days + WEEK)
            if self.returns
            else after + 1
        )
