"""One day's sessions of one shard: a page at a time, until every visitor has left."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from recsandbox.data import topk
from recsandbox.environments import recorder
from recsandbox.environments.recorder import EXHAUSTED, Columns
from recsandbox.environments.session import Sessions
from recsandbox.recommenders.policy import Policy, Request, Slate

Hook = Callable[["Browsing"], None]
"""Called whenever agents are between pages, and before their first."""
FEEDBACK = ("agent_id", "day", "round", "page", "slot", "watched", "rating")


class Browsing:
    """The agents of `sessions` that have begun, browsing `policy`. `history` holds what happened."""

    def __init__(self, sessions: Sessions, policy: Policy, available: np.ndarray | None) -> None:
        self.sessions, self.policy, self.available = sessions, policy, available
        self.history: dict[str, list[Columns]] = {name: [] for name in recorder.TABLES}
        self._ahead = np.full(sessions.shown.shape, -1, np.int32)
        self._propensity: np.ndarray | None = None
        self._is_ranked = np.zeros(len(sessions.rows), bool)

    def run(self, hook: Hook | None = None) -> None:
        """Show pages until every session has ended."""
        if hook:
            hook(self)
        while len(rows := self.sessions.active):
            self._serve(rows)
            if hook:
                hook(self)

    def rank_again(self, rows: np.ndarray) -> None:
        """Drop what was ranked ahead for these agents, because the policy has learned more of them."""
        self._is_ranked[rows] = False

    def _serve(self, rows: np.ndarray) -> None:
        can = self.policy.capabilities
        slate = (
            self._from_ranking(rows)
            if can.ranks_ahead
            else self._ask(rows, self.sessions.settings.page_size)
        )
        filled = slate.items[:, 0] >= 0
        self.sessions.ended[rows[~filled]] = EXHAUSTED
        if filled.any():
            slate = slate.take(filled)
            page, reaction = self.sessions.show(rows[filled], slate.items)
            shown = recorder.impressions(page, reaction, slate.propensity)
            self.history["impressions"].append(shown)
            self.history["pages"].append(recorder.pages(page, reaction, slate.words))
            if can.follows:
                self.rank_again(rows[filled][reaction.watched.any(axis=1)])
            tell(self.policy, shown)

    def _from_ranking(self, rows: np.ndarray) -> Slate:
        """The next page of a ranking of the rest of each session."""
        size = self.sessions.settings.page_size
        start = self.sessions.pages[rows[0]] * size  # agents move in step
        if len(unranked := rows[~self._is_ranked[rows]]):
            items, propensity, _ = self._ask(unranked, self._ahead.shape[1] - start)
            self._ahead[unranked, start:], self._is_ranked[unranked] = items, True
            if propensity is not None:
                self._propensity = (
                    np.zeros(self._ahead.shape) if self._propensity is None else self._propensity
                )
                self._propensity[unranked, start:] = propensity
        slots = slice(start, start + size)
        return Slate(
            self._ahead[rows, slots],
            None if self._propensity is None else self._propensity[rows, slots],
        )

    def _ask(self, rows: np.ndarray, k: int) -> Slate:
        """The policy's next `k` items. Where it runs out, resting items fill the list."""
        sessions = self.sessions
        shown = sessions.shown[rows, : sessions.pages[rows[0]] * sessions.settings.page_size]
        resting = sessions.rests.on(rows, sessions.day[rows])
        request = Request(
            sessions.users[rows], sessions.agent_ids[rows], np.hstack([resting, shown]), k,
            sessions.brain.mind.knowledge.consumed, False, self.available,
            sessions.progress(rows) if self.policy.capabilities.follows else None,
        )  # fmt: skip
        slate = self.policy.serve(request)
        short = np.flatnonzero((slate.items[:, -1] < 0) & (resting >= 0).any(axis=1))
        if len(short):
            first = slate.items[short]
            exclude = np.hstack([sessions.rests.consumed(rows[short]), shown[short], first])
            more = self.policy.serve(request.take(short)._replace(exclude=exclude)).items
            slate.items[short] = topk.packed(np.hstack([first, more]))[:, :k]
            if slate.propensity is not None:
                slate.propensity[short] = np.where(first >= 0, slate.propensity[short], np.nan)
        return slate


def tell(policy: Policy, shown: Columns) -> None:
    """Give a policy that learns what a platform would log of a page, in the user's own ids."""
    if policy.capabilities.learns and len(shown["item"]):
        log = policy.log
        ids = {"user_id": log.user_ids[shown["user"]], "item_id": log.item_ids[shown["item"]]}
        policy.observe(pd.DataFrame(ids | {name: shown[name] for name in FEEDBACK}))
