"""The Mesa model: each step shows every active agent one page."""

from collections.abc import Callable
from functools import cached_property

import mesa
import numpy as np
import pandas as pd

from recsandbox.agents.actions import AgentBatch, Page, Reaction
from recsandbox.agents.brains.base import Brain
from recsandbox.environments import recorder
from recsandbox.environments.mesa_agent import UserAgent
from recsandbox.environments.recorder import BROWSING, EXHAUSTED, FAILED, LEFT, PAGE_LIMIT, Columns
from recsandbox.environments.settings import SessionSettings
from recsandbox.memory.store import Memory
from recsandbox.recommenders.policy import Policy, Request
from recsandbox.support.jit import kernel

Display = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]
"""From agents, their items and those items' average ratings, to the ratings to display."""


class BrowsingModel(mesa.Model):
    """A shard of agents, whose state lives in arrays with one row for each."""

    def __init__(
        self,
        agents: np.ndarray,
        users: np.ndarray,
        brain: Brain,
        session: SessionSettings,
        policy: Policy | None = None,
        display: Display | None = None,
        extra_page: bool = False,
    ) -> None:
        super().__init__(rng=brain.mind.seed)
        self.brain, self.session, self.policy, self.display = brain, session, policy, display
        self.extra_page = extra_page
        """Whether an agent that is about to leave stays for one more page, once a session."""
        self.consumed = brain.mind.knowledge.log
        count, slots = len(agents), session.page_size * session.max_pages
        self.rows = np.arange(count)
        self.agent_ids, self.users = agents.astype(np.int64), users.astype(np.int32)
        self.round, self.pages = np.zeros((2, count), np.int32)
        self.ended = np.full(count, PAGE_LIMIT, np.int8)
        self.emotions = np.zeros((count, 3))
        self.shown = np.full((count, slots), -1, np.int32)
        self.watched = np.zeros((count, slots), bool)
        self.ratings = np.full((count, slots), np.nan)
        self.watched_before = np.empty((count, 0), np.int32)
        capacity = session.rounds * (slots + session.max_pages + 1)
        self.memory = Memory(
            count,
            capacity,
            brain.item_vectors,
            brain.mind.settings.memory,
            brain.mind.assumptions.retention,
        )
        self.history: dict[str, list[Columns]] = {
            name: [] for name in ("impressions", "pages", "critiques", "sessions")
        }

    @property
    def agents(self) -> mesa.agent.AgentSet:
        """Made on first use: a million light handles would still cost more than the run."""
        _ = self._handles
        return super().agents

    @cached_property
    def _handles(self) -> list[UserAgent]:
        return [UserAgent(self, row) for row in range(len(self.rows))]

    @property
    def active(self) -> np.ndarray:
        return np.flatnonzero(self.ended == BROWSING)

    def visitors(self, rows: np.ndarray) -> AgentBatch:
        return AgentBatch(rows, self.agent_ids[rows], self.users[rows], self.round[rows])

    def step(self) -> None:
        assert self.policy is not None, "a model with no recommender is driven through show()"
        if not len(self.active):
            self._start_round(self.policy)
        if self.policy.listens and self.session.critiques == "always":
            self._critique(self.policy, self.active)
        if len(rows := self.active):
            self._serve(self.policy, rows)
        if self.extra_page:
            has_next = self.pages < self.session.max_pages
            leaving = np.flatnonzero((self.ended == LEFT) & has_next & ~self._stayed)
            self.ended[leaving], self._stayed[leaving] = BROWSING, True
            if self.policy.listens:
                self._critique(self.policy, leaving)
        if not len(self.active):
            self.history["sessions"].append(self.close(self._in_round))
            more_rounds = self.round.max() < self.session.rounds
            self.running = bool(more_rounds and (self.ended != FAILED).any())

    def begin(self, rows: np.ndarray) -> None:
        """Start a session for these agents."""
        self.round[rows] += 1
        self.pages[rows], self.emotions[rows], self.ended[rows] = 0, 0, BROWSING
        self.shown[rows], self.watched[rows] = -1, False
        self.memory.start_round(rows)

    def show(self, rows: np.ndarray, items: np.ndarray) -> tuple[Page, Reaction]:
        """These agents react to a page each, remember it, and perhaps leave."""
        visitors = self.visitors(rows)
        displayed = self.brain.mind.average_ratings[items]
        if self.display:
            displayed = self.display(visitors.agent, items, displayed)
        page = Page(visitors, self.pages[rows] + 1, items, displayed, self.session.early_exit)
        did = self.brain.react(page, self.memory, self.session.max_pages)
        seen = items if did.examined is None else np.where(did.examined, items, -1)
        _advance(
            rows, items, seen, did.watched, did.rating, did.emotions, did.leaves, did.failed,
            self.session.early_exit, self.pages, self.shown, self.watched, self.ratings,
            self.emotions, self.ended,
        )  # fmt: skip
        self.memory.write(rows, seen, did.watched, did.rating, did.emotions, did.thoughts)
        return page, did

    def close(self, rows: np.ndarray) -> Columns:
        """Interview these agents, let them reflect, and sum up their sessions."""
        asked = rows[self.ended[rows] != FAILED]
        interview = self.brain.interview(self.visitors(asked), self.memory, self.emotions[asked])
        self.memory.reflect(asked, interview.reflections)
        self.ended[asked[np.isnan(interview.satisfaction)]] = FAILED
        scale, at = self.brain.mind.knowledge.scale, rows.searchsorted(asked)
        ratings = np.where(self.watched[rows], self.ratings[rows], np.nan)
        columns = recorder.whose(self.visitors(rows)) | {
            "pages": self.pages[rows],
            "ended": self.ended[rows],
            "satisfaction": np.full(len(rows), np.nan),
            "shown": (self.shown[rows] >= 0).sum(axis=1),
            "watched": self.watched[rows].sum(axis=1),
            "liked": (ratings > (scale.liked_above if scale else np.inf)).sum(axis=1),
            "rating_sum": np.nansum(ratings, axis=1),
        }
        columns["satisfaction"][at] = interview.satisfaction
        said = {
            "interview": interview.answers,
            "reflection": interview.reflections,
            "profile": interview.profiles,
        }
        for name, words in said.items():
            if words is not None:
                columns[name] = np.full(len(rows), "", object)
                columns[name][at] = words
        return columns

    def feedback(self, shown: Columns) -> pd.DataFrame:
        """What a platform would log of a page, in the user's own ids."""
        log = self.brain.mind.knowledge.train
        ids = {"user_id": log.user_ids[shown["user"]], "item_id": log.item_ids[shown["item"]]}
        public = ("agent_id", "round", "page", "slot", "watched", "rating")
        return pd.DataFrame(ids | {name: shown[name] for name in public})

    def _start_round(self, policy: Policy) -> None:
        watched = np.hstack([self.watched_before, np.where(self.watched, self.shown, -1)])
        most = (watched >= 0).sum(axis=1).max()
        self.watched_before = (
            -np.sort(-watched, axis=1)[:, :most] if most else watched[:, :0].copy()
        )
        self._in_round = np.flatnonzero(self.ended != FAILED)
        self._stayed = np.zeros(len(self.rows), bool)
        self.begin(self._in_round)
        policy.start_round(int(self.round.max()))
        if policy.static:
            whole_session = Request(
                self.users, self.agent_ids, self.watched_before, self.shown.shape[1], self.consumed
            )
            self._queue = policy.serve(whole_session)

    def _serve(self, policy: Policy, rows: np.ndarray) -> None:
        items, propensity = self._next_page(policy, rows)
        empty = items[:, 0] < 0
        self.ended[rows[empty]] = EXHAUSTED
        if not empty.all():
            page, reaction = self.show(rows[~empty], items[~empty])
            shown = recorder.impressions(
                page, reaction, None if propensity is None else propensity[~empty]
            )
            self.history["impressions"].append(shown)
            self.history["pages"].append(
                recorder.pages(page, reaction, policy.words_to(page.visitors.agent))
            )
            if policy.learns and len(shown["item"]):
                policy.observe(self.feedback(shown))

    def _critique(self, policy: Policy, rows: np.ndarray) -> None:
        """These agents say what to change about their last page, or what they want of the first."""
        if not len(rows):
            return
        pages, size = self.pages[rows], self.session.page_size
        last = self.shown[rows[:, None], (pages[:, None] - 1) * size + np.arange(size)]
        said = self.brain.critique(self.visitors(rows), last, self.memory)
        spoke = np.array([critique is not None for critique in said])
        heard = [critique for critique in said if critique is not None]
        self.ended[rows[~spoke]] = FAILED
        policy.add_critiques(self.agent_ids[rows[spoke]], heard)
        self.history["critiques"].append(
            recorder.critiques(self.visitors(rows[spoke]), pages[spoke], heard)
        )

    def _next_page(self, policy: Policy, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        if policy.static:
            (items, propensity), size = self._queue, self.session.page_size
            start = self.pages[rows[0]] * size  # agents move in step
            slots = slice(start, start + size)
            return items[rows, slots], None if propensity is None else propensity[rows, slots]
        exclude = np.hstack([self.watched_before[rows], self.shown[rows]])
        return policy.serve(
            Request(
                self.users[rows],
                self.agent_ids[rows],
                exclude,
                self.session.page_size,
                self.consumed,
            )
        )


@kernel
def _advance(
    rows: np.ndarray,
    items: np.ndarray,
    seen: np.ndarray,
    watched: np.ndarray,
    ratings: np.ndarray,
    emotions: np.ndarray,
    leaves: np.ndarray,
    failed: np.ndarray,
    early_exit: bool,
    pages: np.ndarray,
    all_shown: np.ndarray,
    all_watched: np.ndarray,
    all_ratings: np.ndarray,
    last_emotions: np.ndarray,
    ended: np.ndarray,
) -> None:
    size = items.shape[1]
    for at, row in enumerate(rows):
        if failed[at]:
            ended[row] = FAILED
            continue
        for slot in range(size):
            place = pages[row] * size + slot
            all_shown[row, place] = items[at, slot]
            all_watched[row, place] = watched[at, slot] and items[at, slot] >= 0
            all_ratings[row, place] = ratings[at, slot]
        for feeling in range(3):
            last_emotions[row, feeling] = emotions[at, feeling]
        pages[row] += 1
        is_last, leaving = pages[row] * size == all_shown.shape[1], early_exit and leaves[at]
        if leaving and (not is_last or seen[at, -1] != items[at, -1]):
            ended[row] = LEFT
        elif is_last:
            ended[row] = PAGE_LIMIT
