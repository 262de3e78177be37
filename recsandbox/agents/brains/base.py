"""The interface of a brain, and what every brain is built from."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from recsandbox.agents.actions import AgentBatch, Interview, Page, Reaction
from recsandbox.agents.profile import Profiles
from recsandbox.agents.response.model import ResponseModel
from recsandbox.agents.returns.model import ReturnModel
from recsandbox.agents.settings import AgentSettings, Assumptions
from recsandbox.agents.taste.model import TasteModel
from recsandbox.data.critique import Critique, contrast
from recsandbox.data.impressions import Impressions
from recsandbox.data.split import Knowledge
from recsandbox.llm.settings import LLMSettings
from recsandbox.memory import embeddings
from recsandbox.memory.store import Memory

if TYPE_CHECKING:
    from recsandbox.llm.client import Client

FEWEST_RESPONSES = 10


@dataclass(eq=False)
class AgentContext:
    """All that a brain may use, which it holds as `mind`. It has no row of `test`."""

    knowledge: Knowledge
    settings: AgentSettings
    assumptions: Assumptions
    seed: int
    wording: LLMSettings
    llm: "Callable[[], Client]"
    """The run's one client, made when it is first asked for."""

    def __getstate__(self) -> dict[str, object]:
        """The client and its settings stay behind when a mind travels to another machine."""
        return vars(self) | {"llm": None, "wording": None}

    @property
    def luck(self) -> int:
        """The seed of the agents' own draws."""
        return self.seed + (self.settings.luck % 2**31 << 30)

    @cached_property
    def profiles(self) -> Profiles:
        """Every user's traits and tastes."""
        return Profiles(self.knowledge, self.settings.traits)

    @cached_property
    def sees_impressions(self) -> bool:
        """Whether there are watches and skips enough to learn responses from, and not only choices."""
        watched = self.impressions.watched
        return bool(min(watched.sum(), (~watched).sum()) >= FEWEST_RESPONSES)

    @cached_property
    def impressions(self) -> Impressions:
        """All that users are known to have been shown."""
        known = self.knowledge
        return known.impressions + known.sampled if self.settings.calibrate else known.impressions

    @cached_property
    def taste(self) -> TasteModel:
        """The model of what users would choose by themselves, and of how they rate it."""
        taste, known = TasteModel.fit(self.knowledge, self.seed), self.knowledge
        if known.scale and self.settings.calibrate and len(known.random_sample):
            return taste.calibrated(known.random_sample, known.scale)
        return taste

    @cached_property
    def responses(self) -> ResponseModel | None:
        """The model of what users do when they are shown an item, if the log can teach one."""
        if not self.sees_impressions:
            return None
        known = self.knowledge
        taste = self.taste if known.scale and not len(known.impressions) else None
        return ResponseModel.fit(
            known, self.impressions, taste, self.assumptions.hidden_selection, self.seed
        )

    @cached_property
    def returns(self) -> ReturnModel:
        """The model of when users come back."""
        activity = self.profiles.tier_offset("activity")
        return ReturnModel.fit(self.knowledge, self.assumptions, activity, self.luck)

    @cached_property
    def average_ratings(self) -> np.ndarray:
        """Each item's mean rating in train, which pages show beside it."""
        return self.knowledge.train.item_means


class Brain(ABC):
    """The base class of what decides for agents. Subclasses implement `react`.

    A brain is made from an `AgentContext`. It keeps no state between pages: `memory` does.
    """

    uses_llm = False
    is_costly = False
    """Whether a page takes so long, or costs so much, that checks should ask for few."""
    is_fitted = False
    """Whether its choices come from the fitted models, whose errors its intervals then cover."""
    thread_safe = False
    """Whether `react` may run for several batches at once."""

    def __init__(self, mind: AgentContext) -> None:
        self.mind = mind

    @cached_property
    def item_vectors(self) -> np.ndarray:
        """Item embeddings, by which memories are retrieved."""
        return embeddings.of(self.mind.knowledge.log, self.mind.settings.embeddings)

    @abstractmethod
    def react(self, page: Page, memory: Memory, max_pages: int) -> Reaction:
        """Return what each agent does with its row of `page`: what it watches, feels and whether it leaves."""

    def critique(
        self, visitors: AgentBatch, items: np.ndarray, memory: Memory
    ) -> Sequence[Critique | None]:
        """What each agent wants changed about its row of `items`; None if the brain could not say."""
        return contrast(self.mind.knowledge.log.catalogue, self.wanted(visitors, memory), items)

    def wanted(self, visitors: AgentBatch, memory: Memory) -> np.ndarray:
        """A row of items that stand for what each agent is after: by default, its history."""
        return self.mind.knowledge.log.padded(visitors.user)[:, :200]

    def interview(self, visitors: AgentBatch, memory: Memory, last: np.ndarray) -> Interview:
        """Rate the system on the way out. `last` holds each agent's last page's emotions.

        People judge an experience by its course and by its end, and so does this default.
        """
        course = memory.this_round(visitors.row)[:, 0]
        end, weight = last[:, 0], self.mind.assumptions.last_page_weight
        overall = np.where(np.isnan(course), end, (1 - weight) * course + weight * end)
        return Interview(np.rint(1 + 9 * overall))
