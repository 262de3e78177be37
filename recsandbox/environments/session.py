"""Sessions: agents react to pages, remember them, leave and are interviewed."""

from collections.abc import Callable

import numpy as np

from recsandbox.agents.actions import AgentBatch, Page, Reaction
from recsandbox.agents.brains.base import Brain
from recsandbox.environments import recorder
from recsandbox.environments.recorder import BROWSING, FAILED, LEFT, PAGE_LIMIT, Columns
from recsandbox.environments.settings import SessionSettings
from recsandbox.memory.store import MOST_RECORDS, Memory
from recsandbox.support.jit import kernel

Display = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]
"""From agents, their items and those items' average ratings, to the ratings to display."""


class Sessions:
    """The current session of each of some agents, in arrays with one row for each."""

    def __init__(
        self,
        agents: np.ndarray,
        users: np.ndarray,
        brain: Brain,
        settings: SessionSettings,
        display: Display | None = None,
    ) -> None:
        self.brain, self.settings, self.display = brain, settings, display
        self.consumed = brain.mind.knowledge.log
        count, slots = len(agents), settings.page_size * settings.max_pages
        self.rows = np.arange(count)
        self.agent_ids, self.users = agents.astype(np.int64), users.astype(np.int32)
        self.round, self.pages, self.skips = np.zeros((3, count), np.int32)
        self.ended = np.full(count, PAGE_LIMIT, np.int8)
        self.extended = np.zeros(count, bool)
        """Whether the session has had its one extra page."""
        self.emotions = np.zeros((count, 3))
        self.shown = np.full((count, slots), -1, np.int32)
        self.watched = np.zeros((count, slots), bool)
        self.ratings = np.full((count, slots), np.nan)
        capacity = min(settings.rounds * (slots + settings.max_pages + 1), MOST_RECORDS)
        kinds, retention = brain.mind.settings.memory, brain.mind.assumptions.retention
        self.memory = Memory(count, capacity, brain.item_vectors, kinds, retention)

    @property
    def active(self) -> np.ndarray:
        """The rows of the agents that are still browsing."""
        return np.flatnonzero(self.ended == BROWSING)

    def visitors(self, rows: np.ndarray) -> AgentBatch:
        """These rows' agents, as a brain gets them."""
        return AgentBatch(rows, self.agent_ids[rows], self.users[rows], self.round[rows])

    def begin(self, rows: np.ndarray) -> None:
        """Start a session for these agents."""
        self.round[rows] += 1
        self.pages[rows], self.emotions[rows], self.ended[rows] = 0, 0, BROWSING
        self.shown[rows], self.watched[rows], self.extended[rows] = -1, False, False
        self.skips[rows] = 0
        self.memory.start_round(rows)

    def show(self, rows: np.ndarray, items: np.ndarray) -> tuple[Page, Reaction]:
        """Show these rows a page of `items` each, and return that page and their reaction."""
        visitors = self.visitors(rows)
        displayed = self.brain.mind.average_ratings[items]
        if self.display:
            displayed = self.display(visitors.agent, items, displayed)
        page = Page(
            visitors,
            self.pages[rows] + 1,
            items,
            displayed,
            self.settings.early_exit,
            self.skips[rows],
        )
        did = self.brain.react(page, self.memory, self.settings.max_pages)
        examined = items >= 0 if did.examined is None else did.examined
        seen = _advance(
            rows, items, examined, did.watched, did.rating, did.emotions, did.leaves, did.failed,
            self.settings.early_exit, self.pages, self.skips, self.shown, self.watched, self.ratings,
            self.emotions, self.ended,
        )  # fmt: skip
        if did.examined is not None and self.brain.mind.sees_impressions:
            # As in the log, an item that was never reached was never shown.
            page = page._replace(items=seen)
            self.shown[
                rows[:, None], (page.number[:, None] - 1) * seen.shape[1] + np.arange(seen.shape[1])
            ] = seen
        self.memory.write(rows, seen, did.watched, did.rating, did.emotions, did.thoughts)
        return page, did

    def close(self, rows: np.ndarray) -> Columns:
        """Interview these agents and let them reflect. Returns their rows of the sessions table."""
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


@kernel
def _advance(
    rows: np.ndarray,
    items: np.ndarray,
    examined: np.ndarray,
    watched: np.ndarray,
    ratings: np.ndarray,
    emotions: np.ndarray,
    leaves: np.ndarray,
    failed: np.ndarray,
    early_exit: bool,
    pages: np.ndarray,
    skips: np.ndarray,
    all_shown: np.ndarray,
    all_watched: np.ndarray,
    all_ratings: np.ndarray,
    last_emotions: np.ndarray,
    ended: np.ndarray,
) -> np.ndarray:
    """Note a page in the sessions' arrays, and return its examined items.

    In NumPy these small writes would take most of a single Gymnasium step.
    """
    size, seen = items.shape[1], np.where(examined, items, np.int32(-1))
    for at, row in enumerate(rows):
        if failed[at]:
            ended[row] = FAILED
            continue
        for slot in range(size):
            place = pages[row] * size + slot
            all_shown[row, place] = items[at, slot]
            all_watched[row, place] = watched[at, slot] and items[at, slot] >= 0
            all_ratings[row, place] = ratings[at, slot]
            skips[row] = 0 if all_watched[row, place] else skips[row] + 1
        for feeling in range(3):
            last_emotions[row, feeling] = emotions[at, feeling]
        pages[row] += 1
        is_last, leaving = pages[row] * size == all_shown.shape[1], early_exit and leaves[at]
        if leaving and (not is_last or seen[at, -1] != items[at, -1]):
            ended[row] = LEFT
        elif is_last:
            ended[row] = PAGE_LIMIT
    return seen
