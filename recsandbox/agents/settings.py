"""The `agents` and `assumptions` sections of a config."""

from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from recsandbox.memory.records import Retention
from recsandbox.support.settings import Settings

Trait = Literal["activity", "conformity", "diversity"]
Effect = Annotated[float, Field(ge=0, le=1)]
Weight = Annotated[float, Field(ge=0, le=50)]

MOST_AGENTS = 1_000_000_000


class AgentSettings(Settings):
    """Who browses, and how they decide."""

    count: int | Literal["all"] = "all"
    """How many agents. Fewer than the users is a sample of them; more makes clones."""
    brain: Any = "fitted"
    """`fitted`, `llm`, `hybrid`, or your own: `file.py:Class`, `module:Class` or the class. With a local
    `llm.model`, `llm` becomes `local`."""
    knows: Literal["train", "train+valid"] = "train+valid"
    """The part of its user's log that is the past: an agent knows it, and pages leave it out.
    `train` is the paper's protocol."""
    hold_out: Annotated[float, Field(ge=0, lt=1)] = 0
    """A share of the users that the Gymnasium environment never draws. A run then simulates only
    those, so that a policy is judged on users that it was not trained on."""
    memory: Literal["both", "factual", "emotional", "none"] = "both"
    """The kinds of memory that are kept."""
    drift: bool = True
    """Whether what a fitted agent watches moves its tastes, as far as the order of the log says."""
    calibrate: bool = True
    """Whether agents learn from `data.random_sample`, if there is one."""
    luck: int = 0
    """Another number gives the same agents other luck, with the same split and models."""
    embeddings: Any = None
    """A LangChain embedding model for memory vectors, as `provider:name`. By default they come
    from the log."""
    traits: tuple[Trait, ...] = ("activity", "conformity", "diversity")
    """The traits that agents act on. One that is left out is middling for everyone."""

    @property
    def brain_name(self) -> str:
        """What reports call the brain."""
        return str(getattr(self.brain, "__qualname__", self.brain)).rpartition(":")[2]

    @field_validator("count", mode="before")
    @classmethod
    def _positive(cls, count: Any) -> Any:
        if count != "all" and not (type(count) is int and 0 < count <= MOST_AGENTS):
            raise ValueError(
                f"write 'all' or a whole number from 1 to {MOST_AGENTS:,}, not {count!r}."
            )
        return count


class Assumptions(Settings):
    """What a log may not teach. These numbers are assumed, and the report says which ones a log replaced."""

    hidden_selection: Weight = 1.0
    """The ranker that made an impression log may know things that the agents do not, so pairs that it
    seldom shows may be worse than they look. 0 ignores that, and 1 takes its hidden knowledge to be worth
    as much as what is visible. Propensities or randomised rows replace it."""
    position_effect: Effect = 0.15
    """How much likelier than average the first slot is to be watched. The fourth, or a shorter
    page's last, is as much less so, and so are all after it."""
    fatigue_per_page: Effect = 0.15
    """The share of its remaining energy that an agent spends on a page of four. It is charged by
    the item, so a page of eight costs as much as two."""
    fatigue_effect: Effect = 0.3
    """How much full fatigue lowers the chance of watching."""
    exit_rate: Annotated[float, Field(gt=0, lt=1)] = 0.05
    """The chance that a fresh, unbored agent in a middling mood leaves after four items."""
    exit_fatigue: Weight = 3.0
    """Added to the log-odds of leaving at full fatigue."""
    exit_boredom: Weight = 1.0
    """Added to the log-odds of leaving at full boredom."""
    exit_mood: Weight = 4.0
    """The fall in the log-odds of leaving from the worst mood to the best."""
    trait_effect: Effect = 0.5
    """How much more patient, easily bored or easily swayed a trait's top tier is than its middle."""
    social_effect: Effect = 0.3
    """The share of a change in an item's displayed rating that carries over to its audience."""
    appeal: Effect = 0.15
    """The satisfaction from an item that suits the agent but is not watched. A watched item with
    the top rating gives 1. It is 0 where the log has skips."""
    unrated_worth: Effect = 0.75
    """The satisfaction from a watched item, where the log has no ratings."""
    boredom_cost: Effect = 0.2
    """The share of a page's satisfaction that full boredom takes away."""
    last_page_weight: Effect = 0.2
    """How much the last page counts in the exit score, beside the remembered session."""
    memory_decay: Effect = 0.2
    """The share of its strength that a memory loses with each page."""
    reflection_decay: Effect = 0.25
    """How fast a reflection ages, as a share of the pace of other memories."""
    rest_pages: Weight = 5
    """How much memories fade between two rounds, in pages."""
    skip_importance: Effect = 0.7
    """How strongly a skipped item is remembered. A watched one has 1."""
    mood_carryover: Effect = 0.5
    """How strongly a feeling colours a page that is unlike the one that caused it. On a similar
    page it counts in full."""
    rest_days: Annotated[int, Field(ge=1, le=1000)] = 7
    """How many days after an item was shown it may be shown again, and gets another chance. A watched
    one returns only where the log has repeats."""
    visit_rate: Annotated[float, Field(gt=0, lt=1)] = 0.3
    """The chance that a middling user visits on any one day of a timeline."""
    quit_rate: Annotated[float, Field(ge=0, lt=1)] = 0.005
    """The chance that a user leaves for good on any one day."""
    return_effect: Weight = 2.0
    """The rise in the daily log-odds of a visit, and the fall in those of quitting, from the worst exit
    score to the best."""

    def scaled(self, name: str, factor: float) -> float:
        """An assumption times a factor, kept within what it may be."""
        limits = type(self).model_fields[name].metadata
        highest = next(
            getattr(limit, "le", 0.99)
            for limit in limits
            if hasattr(limit, "le") or hasattr(limit, "lt")
        )
        value = min(getattr(self, name) * factor, highest)
        return max(round(value), 1) if name == "rest_days" else value

    @property
    def retention(self) -> Retention:
        """Those of the assumptions that memory needs."""
        return Retention(
            self.memory_decay,
            self.reflection_decay,
            float(self.rest_pages),
            self.skip_importance,
            self.mood_carryover,
        )
