"""The `agents` and `assumptions` sections of a config."""

from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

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
    """`fitted`, `llm`, `hybrid`, or your own: `file.py:Class`, `module:Class` or the class."""
    knows: Literal["train", "train+valid"] = "train+valid"
    """The part of its user's log that an agent knows. `train` is the paper's protocol."""
    memory: Literal["both", "factual", "emotional", "none"] = "both"
    """The kinds of memory that are kept."""
    calibrate: bool = True
    """Whether the fitted brain corrects its ratings by `data.random_sample`, if there is one."""
    luck: int = 0
    """Another number gives the same agents other luck, with the same split and models."""
    embeddings: Any = None
    """A LangChain embedding model for memory vectors, as `provider:name`. By default they come
    from the log."""
    traits: tuple[Trait, ...] = ("activity", "conformity", "diversity")
    """The traits that agents act on. One that is left out is middling for everyone."""

    @field_validator("count", mode="before")
    @classmethod
    def _positive(cls, count: Any) -> Any:
        if count != "all" and not (type(count) is int and 0 < count <= MOST_AGENTS):
            raise ValueError(
                f"write 'all' or a whole number from 1 to {MOST_AGENTS:,}, not {count!r}."
            )
        return count


class Assumptions(Settings):
    """What a ratings log cannot teach. These numbers are assumed, not measured."""

    position_effect: Effect = 0.15
    """How much likelier than average the first slot is to be watched, and the last less so."""
    fatigue_per_page: Effect = 0.15
    """The share of its remaining energy that an agent spends on a page."""
    fatigue_effect: Effect = 0.3
    """How much full fatigue lowers the chance of watching."""
    exit_rate: Annotated[float, Field(gt=0, lt=1)] = 0.05
    """The chance that a fresh, unbored agent in a middling mood leaves after a page."""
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
