"""The `llm` and `train` sections of a config."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from recsandbox.support.secrets import Url, concealed
from recsandbox.support.settings import Settings

PUBLIC_OPTIONS = (
    "model_provider",
    "api_version",
    "azure_deployment",
    "reasoning_effort",
    "service_tier",
)
"""Text in any other option is kept secret."""
LOCAL = "local:"
"""What starts the name of a model that runs in this process."""
ADAPTER, TRAINED_ON = "model", "data.json"
"""The folder in which a run of `train` keeps its model, and the file there with the hash of its log."""


def weights_stamp(model: object) -> list[tuple[str, int, int]]:
    """Changes with the weights of a local model that is in a folder."""
    folder = Path(str(model).removeprefix(LOCAL))
    files = (
        [*folder.glob("*.safetensors"), *folder.glob(f"{ADAPTER}/*.safetensors")]
        if folder.is_absolute()
        else []
    )
    return sorted((file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files)


class Prices(Settings):
    """Per million tokens, in any currency."""

    input: NonNegativeFloat
    """For prompts."""
    output: NonNegativeFloat
    """For replies."""

    def cost(self, read: float, written: float) -> float:
        """The cost of so many tokens read and written."""
        return (read * self.input + written * self.output) / 1e6


class LLMSettings(Settings):
    """The chat model of the `llm` and `hybrid` brains. Keys come from the environment."""

    model: Any = None
    """`provider:name`, as LangChain spells it; from Python, a chat model too. Or a model to run with no
    server: the folder that `recsandbox train` wrote, or `local:` and a name on the Hugging Face hub."""
    base_url: Annotated[Url, BeforeValidator(Url.of_web)] | None = None
    """The address of a server of your own, such as `http://127.0.0.1:8000/v1`."""
    temperature: Annotated[float, Field(ge=0, le=2)] | None = None
    """By default the provider's."""
    method: Literal["json_schema", "function_calling", "json_mode"] = "json_schema"
    """How LangChain asks for structured output."""
    options: dict[str, Any] = {}
    """Further arguments for LangChain's chat model. A limit on the reply here replaces `reply_tokens`."""
    reply_tokens: PositiveInt = 600
    """The longest reply to a page of four. Reasoning counts, so give a model that reasons 5,000 or more."""
    prompts: str | None = None
    """A folder of templates that replace the built-in ones of the same name."""
    logprobs: bool = True
    """Ask for log-probabilities when scoring items. A model that refuses is asked without."""
    mask_titles: bool = False
    """Hide titles and descriptions, to expose a model that has memorised the catalogue."""
    similar_ratings: Annotated[int, Field(ge=0, le=10)] = 2
    """How many of the user's own most similar real choices, with their ratings, go beside each item."""
    concurrency: Annotated[int, Field(ge=1, le=1024)] = 16
    """The most calls in flight."""
    timeout: PositiveFloat = 120
    """Seconds to wait for the whole of one reply."""
    max_tokens: PositiveInt = 10_000_000
    """A hard cap on the whole run, resumes and calls in flight included. A sweep has its lowest."""
    max_cost: PositiveFloat | None = None
    """A hard cap in the currency of `prices`."""
    prices: Prices | None = None
    """What the model costs."""
    max_failure_share: Annotated[float, Field(ge=0, le=0.5)] = 0.05
    """If more of a trial's sessions fail than this, the run gives no verdict."""

    @property
    def is_local(self) -> bool:
        """Whether the model runs in this process."""
        return isinstance(self.model, str) and self.model.startswith(LOCAL)

    @field_validator("options")
    @classmethod
    def _conceal(cls, options: dict[str, Any]) -> dict[str, Any]:
        return {
            name: value if name in PUBLIC_OPTIONS else concealed(name, value, private=True)
            for name, value in options.items()
        }

    @model_validator(mode="after")
    def _cap_needs_prices(self) -> Self:
        if self.max_cost and not self.prices:
            raise ValueError("max_cost needs prices, as in prices: {input: 0.15, output: 0.6}.")
        return self


class TrainSettings(Settings):
    """The model that `recsandbox train` and the studies `simulators` and `gated-reward` tune, and
    for how long."""

    model: str | None = None
    """A causal language model on the Hugging Face hub, or a folder. By default SmolLM2-135M-Instruct, and on
    a GPU SmolLM2-1.7B-Instruct."""
    minutes: Annotated[float, Field(gt=0, le=100_000)] = 20
    """The time for all training. Measuring comes on top."""
    steps: PositiveInt | None = None
    """Train each model for exactly this many steps instead, so that the run can be repeated."""
    questions: Annotated[int, Field(ge=2, le=1_000_000)] = 300
    """The most held-out items, requests or dialogues that each model is measured on."""
