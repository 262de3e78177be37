"""The default brain: a taste model learned from the log, with moods drawn from memory."""

import numpy as np

from recsandbox.agents.actions import AgentBatch, Page, Reaction
from recsandbox.agents.behaviour import affect, choice, examination
from recsandbox.agents.brains.base import AgentContext, Brain
from recsandbox.agents.taste.model import TasteModel
from recsandbox.data.critique import WANTED
from recsandbox.memory.store import Memory
from recsandbox.support import draws

HEARD_OF = 300


class FittedBrain(Brain):
    """The default brain. Subclass it, and change the `Reaction` that its `react` returns."""

    thread_safe = True

    def __init__(self, mind: AgentContext) -> None:
        super().__init__(mind)
        knowledge, assumed, tier_offset = (
            mind.knowledge,
            mind.assumptions,
            mind.profiles.tier_offset,
        )
        scale = knowledge.scale
        self.taste = TasteModel.fit(knowledge, mind.seed)
        if scale and mind.settings.calibrate and len(knowledge.random_sample):
            self.taste = self.taste.calibrated(knowledge.random_sample, scale)
        self._levels = scale.levels if scale else np.zeros(0)
        self._social_weight = assumed.social_effect * (
            1 - assumed.trait_effect * tier_offset("conformity")
        )
        self._trait_effects = assumed.trait_effect * np.stack(
            [tier_offset("activity"), tier_offset("diversity")], 1
        )
        self._rules = affect.Rules(
            *(float(getattr(assumed, name)) for name in affect.Rules._fields)
        )
        self._taste_key, self._mood_key = (
            draws.stream(mind.luck, use) for use in ("taste", "mood")
        )

    def react(self, page: Page, memory: Memory, max_pages: int) -> Reaction:
        """Draw each agent's choices from the taste model, and its emotions from what it recalls."""
        who, assumed = page.visitors, self.mind.assumptions
        recalled = affect.recall(memory.records, who.row, memory.retrieve(who.row, page.items))
        watch_odds, rating_odds = self.taste.predict(who.user, page.items)
        shifts = examination.shifts(
            page.number, page.items.shape[1], assumed.fatigue_per_page, assumed.fatigue_effect,
            assumed.position_effect,
        )  # fmt: skip
        aligned, watched, rating, p_watch, expected = choice.choose(
            self._taste_key, who.agent, who.user, page.items, watch_odds, rating_odds,
            self.taste.aligned_above, self._levels, shifts, page.displayed,
            self.mind.average_ratings, self._social_weight,
        )  # fmt: skip
        emotions, leaves, examined = affect.feel(
            self._mood_key, who.agent, who.user, who.round, page.number, page.early_exit, aligned,
            watched, rating, self._levels, recalled, self._trait_effects, self._rules,
        )  # fmt: skip
        failed = np.zeros(len(leaves), bool)
        did = aligned, watched, rating, p_watch, expected, emotions, leaves, failed
        return Reaction(*did, examined=examined)

    def wanted(self, visitors: AgentBatch, memory: Memory) -> np.ndarray:
        """Each agent's likeliest popular items, without those that it remembers being shown."""
        known, users = self.mind.knowledge, visitors.user
        famous = np.argsort(-known.log.popularity, kind="stable")[:HEARD_OF].astype(np.int32)
        items = np.tile(famous, (len(users), 1))
        odds = self.taste.predict(users, items)[0].reshape(items.shape)
        odds[known.log.find(users[:, None], items) >= 0] = -np.inf
        odds[(items[:, :, None] == memory.items(visitors.row)[:, None]).any(axis=2)] = -np.inf
        best = np.argsort(-odds, axis=1, kind="stable")[:, :WANTED]
        return np.take_along_axis(np.where(odds > -np.inf, items, -1), best, axis=1)
