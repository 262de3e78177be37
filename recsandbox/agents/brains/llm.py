"""The brains that ask a chat model: `llm` for everything, `hybrid` for all but choices and ratings."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator, Field, create_model

from recsandbox.agents.actions import AgentBatch, Interview, Page, Reaction
from recsandbox.agents.behaviour import examination
from recsandbox.agents.brains.base import AgentContext, Brain
from recsandbox.agents.brains.critic import ListCritic
from recsandbox.agents.brains.fitted import FittedBrain
from recsandbox.agents.brains.prompting import PromptBuilder, format_number
from recsandbox.data.critique import Critique
from recsandbox.llm.request import Phrase, Question, Reply, Sentences
from recsandbox.memory import records
from recsandbox.memory.store import Memory

Score = Annotated[int, Field(ge=1, le=10)]


class ExitInterview(Reply):
    """The model's reply at the end of a session."""

    reflection: Sentences
    reason: Sentences
    satisfaction: Score


def _rating(given: Any) -> float:
    """4, 4.0 and "4" are one rating: some providers take only text in a list of choices."""
    rating = float(str(given))
    return int(rating) if rating % 1 == 0 else rating


@cache
def page_reply(slots: int, chooses: bool, levels: tuple[float, ...]) -> type[Reply]:
    """The reply type for a page: one answer for each slot, so that no action names a title."""
    fields: dict[str, Any] = {"aligned": bool, "watch": bool} if chooses else {}
    if chooses and levels:
        ratings: Any = Literal[tuple(map(_rating, levels))]
        fields["rating"] = Annotated[ratings, BeforeValidator(_rating)]
    slot: Any = create_model("Slot", __base__=Reply, **fields, feeling=Phrase)
    answers = Annotated[list[slot], Field(min_length=slots, max_length=slots)]
    return create_model("Page", __base__=Reply, slots=answers, mood=Score, bored=bool, leave=bool)


class LLMBrain(Brain):
    """A brain in which a chat model decides everything, with one call a page."""

    uses_llm = is_costly = True
    template = "page"

    def __init__(self, mind: AgentContext) -> None:
        super().__init__(mind)
        self.prompter = PromptBuilder(mind)
        scale = mind.knowledge.scale
        self._levels = tuple(scale.levels.tolist()) if scale else ()

    def start(self, page: Page, memory: Memory, max_pages: int) -> Reaction:
        """The part of the reaction that is settled before the model is asked: here, none."""
        return Reaction.blank(page)

    def react(self, page: Page, memory: Memory, max_pages: int) -> Reaction:
        """Ask the model about each agent's page. An agent with no valid reply has `failed`."""
        who, did = page.visitors, self.start(page, memory, max_pages)
        strength = memory.retrieve(who.row, page.items)
        seen = page.number * page.items.shape[1]
        did.emotions[:, 2] = examination.fatigue(self.mind.assumptions.fatigue_per_page, seen)
        did.feelings, did.failed[:] = np.full(page.items.shape, "", object), True
        asked = np.flatnonzero(self.prompter.meet(who.user)).tolist()
        strongest = strength.max(axis=1)
        questions = (self._question(page, at, did, memory, strongest[at]) for at in asked)
        for at, reply in zip(asked, self.prompter.client.ask(questions), strict=True):
            if reply is not None:
                self._take(page, at, reply, did)
        return did

    def critique(
        self, visitors: AgentBatch, items: np.ndarray, memory: Memory
    ) -> Sequence[Critique | None]:
        """Ask the model what each agent wants changed about its row of `items`."""
        met, strength = (
            self.prompter.meet(visitors.user),
            memory.retrieve(visitors.row, items).max(axis=1),
        )
        people = [self.prompter.profiles[user] or "" for user in visitors.user.tolist()]
        recalled = [
            self.prompter.memories(memory, row, each, 3, 2)
            for row, each in zip(visitors.row, strength, strict=True)
        ]
        said = iter(
            ListCritic(self.prompter, people, recalled).critique(np.flatnonzero(met), items[met])
        )
        return [next(said) if known else None for known in met]

    def interview(self, visitors: AgentBatch, memory: Memory, last: np.ndarray) -> Interview:
        """Ask the model for each agent's reflection, reason and score."""
        asked = np.flatnonzero(self.prompter.meet(visitors.user)).tolist()
        questions = (self._exit_question(visitors, at, memory, last[at, 0]) for at in asked)
        satisfaction = np.full(len(last), np.nan)
        answers, reflections = [""] * len(last), [""] * len(last)
        for at, reply in zip(asked, self.prompter.client.ask(questions), strict=True):
            if reply is not None:
                satisfaction[at], answers[at], reflections[at] = (
                    reply.satisfaction,
                    reply.reason,
                    reply.reflection,
                )
        profiles = [self.prompter.profiles[user] or "" for user in visitors.user.tolist()]
        return Interview(satisfaction, answers, reflections, profiles)

    def _question(
        self, page: Page, at: int, did: Reaction, memory: Memory, strength: np.ndarray
    ) -> Question:
        who = page.visitors
        slots = [
            self._slot(page, at, slot, did) for slot in np.flatnonzero(page.items[at] >= 0).tolist()
        ]
        ask = partial(
            self.prompter.question,
            self.template,
            page_reply(len(slots), self.template == "page", self._levels),
            asker=(self.mind.luck, who.agent[at], who.round[at]),
            length=len(slots) / 4,
            profile=self.prompter.profiles[who.user[at]],
            memories=self.prompter.memories(memory, who.row[at], strength, facts=3, feelings=2),
            page=page.number[at],
            tired=did.emotions[at, 2] > 0.35,
        )
        if self.template != "page":
            return ask(items=slots)
        # Replies are now stored under another asker, so one with no similar ratings never stands for one with.
        now, old = ask(items=slots), ask(items=[slot | {"similar": []} for slot in slots])
        return replace(now, replicate=(*now.replicate, 0), in_format_1=old)

    def _slot(self, page: Page, at: int, slot: int, did: Reaction) -> dict[str, Any]:
        text = self.prompter.item(page.items[at, slot])
        similar = self.prompter.similar(
            page.visitors.user[at], page.items[at, slot], self.item_vectors
        )
        return {
            "text": text,
            "average": format_number(page.displayed[at, slot]),
            "similar": similar,
        }

    def _take(self, page: Page, at: int, reply: Any, did: Reaction) -> None:
        assert did.feelings is not None
        for slot, answer in zip(np.flatnonzero(page.items[at] >= 0), reply.slots, strict=True):
            did.feelings[at, slot] = answer.feeling
            if self.template == "page":
                did.aligned[at, slot], did.watched[at, slot] = answer.aligned, answer.watch
                did.rating[at, slot] = did.expected_rating[at, slot] = getattr(
                    answer, "rating", np.nan
                )
        did.emotions[at, :2] = (reply.mood - 1) / 9, reply.bored
        did.leaves[at], did.failed[at] = reply.leave, False

    def _exit_question(self, who: AgentBatch, at: int, memory: Memory, mood: float) -> Question:
        row = who.row[at]
        stored = memory.records.fields[row]
        # The round's most important memories, and of equals the latest.
        weight = (
            stored[:, records.ROUND]
            + stored[:, records.IMPORTANCE]
            + stored[:, records.PAGE] / 1000
        )
        return self.prompter.question(
            "interview",
            ExitInterview,
            asker=(self.mind.luck, who.agent[at], who.round[at]),
            profile=self.prompter.profiles[who.user[at]],
            memories=self.prompter.memories(memory, row, weight, facts=3, feelings=5),
            pages=memory.records.clock[row, records.PAGE],
            mood=round(1 + 9 * mood),
        )


class HybridBrain(LLMBrain):
    """A brain whose fitted models choose and rate, while a chat model feels and leaves."""

    is_fitted = True
    template = "feel"

    def __init__(self, mind: AgentContext) -> None:
        super().__init__(mind)
        self.fitted = FittedBrain(mind)

    def start(self, page: Page, memory: Memory, max_pages: int) -> Reaction:
        """The fitted brain's reaction to the whole page, since the model decides on leaving."""
        return self.fitted.react(page._replace(early_exit=False), memory, max_pages)

    def _slot(self, page: Page, at: int, slot: int, did: Reaction) -> dict[str, Any]:
        text = self.prompter.item(page.items[at, slot], in_full=False)
        return {
            "text": text,
            "watched": did.watched[at, slot],
            "rating": format_number(did.rating[at, slot]),
        }
