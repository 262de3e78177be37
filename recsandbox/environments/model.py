"""The Mesa model: each step shows every active agent one page."""

from collections.abc import Callable
from functools import cached_property

import mesa
import numpy as np
import pandas as pd

from recsandbox.environments import recorder
from recsandbox.environments.mesa_agent import UserAgent
from recsandbox.environments.recorder import EXHAUSTED, FAILED, Columns
from recsandbox.environments.session import Sessions
from recsandbox.recommenders.policy import Policy, Request, Slate

Hook = Callable[["BrowsingModel"], None]
"""Called whenever agents are between pages, and before their first."""


class BrowsingModel(mesa.Model):
    """A shard of agents who browse `policy`, round after round. `history` holds what happened."""

    def __init__(self, sessions: Sessions, policy: Policy, hook: Hook | None = None) -> None:
        super().__init__(rng=sessions.brain.mind.seed)
        self.sessions, self.policy, self.hook = sessions, policy, hook or (lambda _: None)
        self.history: dict[str, list[Columns]] = {name: [] for name in recorder.TABLES}
        self._watched_before = np.empty((len(sessions.rows), 0), np.int32)

    @property
    def agents(self) -> mesa.agent.AgentSet:
        """Mesa's agents, made on first use: a million of them would cost more than the run."""
        _ = self._handles
        return super().agents

    @cached_property
    def _handles(self) -> list[UserAgent]:
        return [UserAgent(self, self.sessions, row) for row in self.sessions.rows.tolist()]

    def step(self) -> None:
        """Show one page, opening a round before it and closing one after it as needed."""
        sessions = self.sessions
        if not len(sessions.active):
            self._start_round()
            self.hook(self)
        if len(rows := sessions.active):
            self._serve(rows)
            self.hook(self)
        if not len(sessions.active):
            self.history["sessions"].append(sessions.close(self._in_round))
            more_rounds = sessions.round.max() < sessions.settings.rounds
            self.running = bool(more_rounds and (sessions.ended != FAILED).any())

    def _start_round(self) -> None:
        sessions = self.sessions
        watched = np.hstack([self._watched_before, np.where(sessions.watched, sessions.shown, -1)])
        most = (watched >= 0).sum(axis=1).max()
        self._watched_before = (
            -np.sort(-watched, axis=1)[:, :most] if most else watched[:, :0].copy()
        )
        self._in_round = np.flatnonzero(sessions.ended != FAILED)
        sessions.begin(self._in_round)
        self.policy.start_round(int(sessions.round.max()))
        if self.policy.capabilities.ranks_ahead:
            self._ahead = self._ask(sessions.rows, self._watched_before, sessions.shown.shape[1])

    def _serve(self, rows: np.ndarray) -> None:
        slate = self._next_page(rows)
        filled = slate.items[:, 0] >= 0
        self.sessions.ended[rows[~filled]] = EXHAUSTED
        if filled.any():
            slate = slate.take(filled)
            page, reaction = self.sessions.show(rows[filled], slate.items)
            shown = recorder.impressions(page, reaction, slate.propensity)
            self.history["impressions"].append(shown)
            self.history["pages"].append(recorder.pages(page, reaction, slate.words))
            if self.policy.capabilities.learns and len(shown["item"]):
                self.policy.observe(self._feedback(shown))

    def _next_page(self, rows: np.ndarray) -> Slate:
        sessions, size = self.sessions, self.sessions.settings.page_size
        if not self.policy.capabilities.ranks_ahead:
            return self._ask(
                rows, np.hstack([self._watched_before[rows], sessions.shown[rows]]), size
            )
        (items, propensity, _), start = (
            self._ahead,
            sessions.pages[rows[0]] * size,
        )  # agents move in step
        slots = slice(start, start + size)
        return Slate(items[rows, slots], None if propensity is None else propensity[rows, slots])

    def _ask(self, rows: np.ndarray, exclude: np.ndarray, k: int) -> Slate:
        users, agents = self.sessions.users[rows], self.sessions.agent_ids[rows]
        return self.policy.serve(Request(users, agents, exclude, k, self.sessions.consumed))

    def _feedback(self, shown: Columns) -> pd.DataFrame:
        """What a platform would log of a page, in the user's own ids."""
        log = self.sessions.consumed
        ids = {"user_id": log.user_ids[shown["user"]], "item_id": log.item_ids[shown["item"]]}
        public = ("agent_id", "round", "page", "slot", "watched", "rating")
        return pd.DataFrame(ids | {name: shown[name] for name in public})
