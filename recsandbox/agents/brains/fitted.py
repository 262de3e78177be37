"""The default brain: a taste or response model learned from the log, with moods drawn from memory."""

from functools import cached_property

import numpy as np

from recsandbox.agents.actions import MOST_PAGES, AgentBatch, Page, Reaction
from recsandbox.agents.behaviour import affect, choice, examination, leaving
from recsandbox.agents.behaviour.favourites import Favourites
from recsandbox.agents.brains.base import AgentContext, Brain
from recsandbox.memory.records import Recent
from recsandbox.memory.store import Memory
from recsandbox.support import draws

_SPELL = np.int64(2**53)
_ALL = np.zeros(0, np.int64)


class FittedBrain(Brain):
    """The default brain. Subclass it, and change the `Reaction` that its `react` returns."""

    is_fitted = thread_safe = True

    def __init__(self, mind: AgentContext) -> None:
        super().__init__(mind)
        knowledge, assumed, tier_offset = (
            mind.knowledge,
            mind.assumptions,
            mind.profiles.tier_offset,
        )
        scale = knowledge.scale
        self._aligned_above = self._prepare()
        self._curves = mind.responses and mind.responses.examination
        self._exit = mind.responses and mind.responses.exit
        self._shifts: dict[int, tuple[np.ndarray, np.ndarray]] = {}
        self._levels = scale.levels if scale else np.zeros(0)
        self._social_weight = assumed.social_effect * (
            1 - assumed.trait_effect * tier_offset("conformity")
        )
        self._trait_effects = assumed.trait_effect * np.stack(
            [tier_offset("activity"), tier_offset("diversity")], 1
        )
        rules = dict(assumed, least_worth=assumed.unrated_worth * bool(scale and scale.likes_only))
        # `aligned` is a threshold, and would turn a response model's noise into longer visits.
        if mind.responses:
            rules["appeal"] = 0
        self._rules = affect.Rules(*(float(rules[name]) for name in affect.Rules._fields))
        self._taste_key, self._mood_key = (
            draws.stream(mind.luck, use) for use in ("taste", "mood")
        )

    def react(self, page: Page, memory: Memory, max_pages: int) -> Reaction:
        """Draw each agent's choices from the taste model, and its emotions from what it recalls."""
        who = page.visitors
        recalled = affect.recall(memory.records, who.row, memory.retrieve(who.row, page.items))
        watch_odds, rating_odds = self._predict(who, page.items, memory)
        if page.ages is not None:
            watch_odds[:, 0] += self.mind.knowledge.calendar.staleness(
                page.items, page.ages
            ).ravel()
        luck = self._luck(who)
        aligned, watched, rating, p_watch, expected = choice.choose(
            self._taste_key, luck, who.user, page.items, watch_odds, rating_odds,
            self._aligned_above, self._levels, *self._attention(page), page.displayed,
            self.mind.average_ratings, self._social_weight,
        )  # fmt: skip
        session = self._mood_key, who.agent, who.user, who.round, page.number
        left, reached = None, _ALL
        if self._exit:
            skips = np.zeros(len(watched), np.int32) if page.skips is None else page.skips
            left, reached = leaving.leave(*session, skips, page.early_exit, watched, self._exit)
        emotions, leaves, examined = affect.feel(
            *session, page.early_exit and left is None, reached, aligned, watched, rating,
            self._levels, recalled, self._trait_effects, self._rules,
        )  # fmt: skip
        leaves = leaves if left is None else left
        failed = np.zeros(len(leaves), bool)
        did = aligned, watched, rating, p_watch, expected, emotions, leaves, failed
        return Reaction(*did, examined=examined)

    def _prepare(self) -> np.ndarray:
        """Make what predicts, and return the log-odds above which an item suits each user."""
        self.taste = self.mind.responses or self.mind.taste
        """Predicts watching and rating: given that an item is shown, if the log says what was."""
        return self.taste.aligned_above

    def _predict(
        self, who: AgentBatch, items: np.ndarray, memory: Memory
    ) -> tuple[np.ndarray, np.ndarray]:
        mind = self.mind
        recent = (
            memory.recent.take(who.row)
            if mind.settings.drift
            else Recent.of(mind.knowledge.latest[who.user])
        )
        return self.taste.predict(who.user, items, recent)

    def _luck(self, who: AgentBatch) -> np.ndarray:
        """A response's chance is for each impression, and a choice's for a whole spell of days."""
        if self.mind.responses:
            return draws.mix(who.agent, who.round)
        return who.agent + (who.day - 1) // self.mind.assumptions.rest_days * _SPELL

    def _attention(self, page: Page) -> tuple[np.ndarray, np.ndarray]:
        """The assumed shifts in attention, and the learned ones that take their place."""
        if (slots := page.items.shape[1]) not in self._shifts:
            self._shifts[slots] = self._shifts_by_page(slots)
        assumed, learned = self._shifts[slots]
        return assumed.take(page.number, 0, mode="clip"), learned.take(page.number, 0, mode="clip")

    def _shifts_by_page(self, slots: int) -> tuple[np.ndarray, np.ndarray]:
        assumed, curves = self.mind.assumptions, self._curves
        pages = np.maximum(np.arange(MOST_PAGES + 1), 1)
        shifts = examination.shifts(
            pages, slots, assumed.fatigue_per_page,
            0.0 if curves and curves.covers_fatigue(slots) else assumed.fatigue_effect,
            0.0 if curves else assumed.position_effect,
        )  # fmt: skip
        if self.mind.responses:  # its chances are real rates, whatever the size of the log's pages
            shifts -= shifts[1:].ravel()[: examination.USUAL_SESSION].mean()
        return shifts, curves.shifts(pages, slots) if curves else np.zeros((1, 0))

    def wanted(self, visitors: AgentBatch, memory: Memory) -> np.ndarray:
        """Each agent's likeliest popular items, without those that it remembers being shown."""
        return self._favourites.of(
            visitors.user,
            lambda items: self._predict(visitors, items, memory)[0],
            memory.items(visitors.row),
        )

    @cached_property
    def _favourites(self) -> Favourites:
        taste = self.mind.responses or self.mind.taste
        return Favourites.fit(
            self.mind.knowledge, lambda *pairs: taste.predict(*pairs)[0], self.mind.seed
        )
