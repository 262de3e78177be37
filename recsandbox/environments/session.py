"""Sessions: agents react to pages, remember them, leave and are interviewed."""

from collections.abc import Callable, Sequence

import numpy as np

from recsandbox.agents.actions import AgentBatch, Page, Reaction
from recsandbox.agents.brains.base import Brain
from recsandbox.data import history
from recsandbox.environments import recorder
from recsandbox.environments.recorder import BROWSING, FAILED, LEFT, PAGE_LIMIT, Columns
from recsandbox.environments.rests import Rests
from recsandbox.environments.settings import SessionSettings, TimelineSettings
from recsandbox.memory.store import MOST_RECORDS, Memory
from recsandbox.recommenders.policy import Progress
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
        timeline: TimelineSettings | None = None,
    ) -> None:
        self.brain, self.settings, self.display, self.timeline = brain, settings, display, timeline
        known, self.days = brain.mind.knowledge, timeline.days if timeline else settings.rounds
        count, slots = len(agents), settings.page_size * settings.max_pages
        self.rows = np.arange(count)
        self.agent_ids, self.users = agents.astype(np.int64), users.astype(np.int32)
        self.day, self.round, self.pages, self.skips = np.zeros((4, count), np.int32)
        self.ended = np.full(count, PAGE_LIMIT, np.int8)
        self.extended = np.ones(count, bool)
        """Whether the session has had its one extra page, or is over."""
        self.emotions = np.zeros((count, 3))
        self.shown = np.full((count, slots), -1, np.int32)
        self.watched = np.zeros((count, slots), bool)
        self.ratings = np.full((count, slots), np.nan)
        self.recent = np.full((count, history.RECENT), -1, np.int32)
        """What the platform has seen each agent watch since its recommender was trained, latest first."""
        self.rests = Rests(count, brain.mind.assumptions.rest_days, known.log.repeats)
        capacity = min(self.days * (slots + settings.max_pages + 1), MOST_RECORDS)
        kinds, retention = brain.mind.settings.memory, brain.mind.assumptions.retention
        self.memory = Memory(count, capacity, brain.item_vectors, kinds, retention)
        self.memory.recent.watches[:] = known.latest[users]

    @property
    def active(self) -> np.ndarray:
        """The rows of the agents that are still browsing."""
        return np.flatnonzero(self.ended == BROWSING)

    def visitors(self, rows: np.ndarray) -> AgentBatch:
        """These rows' agents, as a brain gets them."""
        return AgentBatch(
            rows, self.agent_ids[rows], self.users[rows], self.round[rows], self.day[rows]
        )

    def replace(self, rows: np.ndarray, agents: np.ndarray, users: np.ndarray) -> None:
        """Put new agents, with no simulated past, in these rows."""
        self.agent_ids[rows], self.users[rows], self.round[rows] = agents, users, 0
        self.recent[rows], self.rests.until[rows] = -1, 0
        self.memory.forget(rows)
        self.memory.recent.watches[rows] = self.brain.mind.knowledge.latest[users]

    def progress(self, rows: np.ndarray) -> Progress:
        """What a platform knows of how far these agents have come."""
        last = _last_page(
            rows, self.pages, self.settings.page_size, self.shown, self.watched, self.ratings
        )
        return Progress(self.day[rows], self.pages[rows], self.recent[rows], *last)

    def begin(self, rows: np.ndarray, day: np.ndarray | int = 1) -> None:
        """Start a session for these agents."""
        self.round[rows] += 1
        self.day[rows] = day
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
        calendar = self.brain.mind.knowledge.calendar
        ages = calendar.ages(visitors.day[:, None], items) if self.timeline else None
        page = Page(
            visitors,
            self.pages[rows] + 1,
            items,
            displayed,
            self.settings.early_exit,
            self.skips[rows],
            ages,
        )
        did = self.brain.react(page, self.memory, self.settings.max_pages)
        return page._replace(items=self.note(rows, items, did)), did

    def note(self, rows: np.ndarray, items: np.ndarray, did: Reaction) -> np.ndarray:
        """Keep what these rows `did` with a page, and return the items that count as shown."""
        seen = items if did.examined is None else np.where(did.examined, items, np.int32(-1))
        # As in an impression log, an item that was never reached was never shown.
        shown = seen if self.brain.mind.sees_impressions else items
        _advance(
            rows, shown, seen[:, -1] != items[:, -1], did.watched, did.rating, did.emotions, did.leaves,
            did.failed, self.settings.early_exit, self.pages, self.skips, self.shown, self.watched,
            self.ratings, self.emotions, self.ended,
        )  # fmt: skip
        history.push(self.recent, rows, seen, did.watched)
        self.memory.write(
            rows, seen, did.watched, did.rating, did.emotions, did.thoughts, did.p_watch
        )
        return shown

    def end(self, rows: np.ndarray, reflections: Sequence[str] | None) -> None:
        """Let these agents reflect, and what they were shown rest."""
        self.memory.reflect(rows, reflections)
        if self.days > 1:
            self.rests.add(rows, self.day[rows], self.shown[rows], self.watched[rows])

    def close(self, rows: np.ndarray) -> Columns:
        """Interview these agents and let them reflect. Returns their rows of the sessions table."""
        asked = rows[self.ended[rows] != FAILED]
        interview = self.brain.interview(self.visitors(asked), self.memory, self.emotions[asked])
        self.end(asked, interview.reflections)
        self.extended[rows] = True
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
        if (values := self.brain.mind.knowledge.values) is not None:
            columns["value"] = (values[self.shown[rows]] * self.watched[rows]).sum(axis=1)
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
    is_cut_short: np.ndarray,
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
) -> None:
    """Note a page in the sessions' arrays.

    In NumPy these small writes would take most of a single Gymnasium step.
    """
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
            skips[row] = 0 if all_watched[row, place] else skips[row] + 1
        for feeling in range(3):
            last_emotions[row, feeling] = emotions[at, feeling]
        pages[row] += 1
        is_last, leaving = pages[row] * size == all_shown.shape[1], early_exit and leaves[at]
        if leaving and (not is_last or is_cut_short[at]):
            ended[row] = LEFT
        elif is_last:
            ended[row] = PAGE_LIMIT


@kernel
def _last_page(
    rows: np.ndarray,
    pages: np.ndarray,
    size: int,
    shown: np.ndarray,
    watched: np.ndarray,
    ratings: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    items, was_watched = (
        np.full((len(rows), size), -1, np.int64),
        np.zeros((len(rows), size), np.int8),
    )
    given = np.zeros((len(rows), size), np.float32)
    for at, row in enumerate(rows):
        for slot in range(size if pages[row] else 0):
            place = (pages[row] - 1) * size + slot
            items[at, slot], was_watched[at, slot] = shown[row, place], watched[row, place]
            if watched[row, place] and not np.isnan(ratings[row, place]):
                given[at, slot] = ratings[row, place]
    return items, was_watched, given
