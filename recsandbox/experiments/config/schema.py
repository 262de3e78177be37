"""The keys of a config. Each layer declares its own section, and this joins them."""

import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, Self, get_args, get_origin

from pydantic import (
    BeforeValidator,
    ConfigDict,
    Field,
    PositiveInt,
    field_validator,
    model_validator,
)
from pydantic.fields import FieldInfo

from recsandbox.agents.settings import AgentSettings, Assumptions
from recsandbox.data.settings import DataSettings
from recsandbox.environments.settings import SessionSettings, TimelineSettings
from recsandbox.experiments.config.overrides import overridden, plain
from recsandbox.llm.settings import LLMSettings, TrainSettings
from recsandbox.recommenders.spec import RecommenderSpec
from recsandbox.support.errors import ConfigError, suggest
from recsandbox.support.secrets import Url
from recsandbox.support.settings import Settings

MOST_CELLS = 1000


class ExecutionSettings(Settings):
    """How the work is done. Nothing here changes a result."""

    batch_size: Annotated[int, Field(ge=1, le=10_000_000)] = 4096
    """Agents in a shard: the unit of memory use and of resuming."""
    threads: PositiveInt | None = None
    """How many of this machine's cores browse, and train the torch models, at once. By default all, up to 8."""
    ray: Annotated[Url, BeforeValidator(Url.of)] | None = None
    """Train and browse on Ray: `local`, `auto`, or a cluster's address."""
    store: Annotated[Url, BeforeValidator(Url.of)] | None = None
    """Where shards are kept until the run is finished: an absolute path or a URI, such as
    `s3://bucket/folder`, that every node can reach. Ray's workers then write their own."""
    reuse: bool = False
    """Take a finished result from your own code as it is, unless we see that the code or its files
    have changed. By default it is run again. `--reuse` sets this."""


class Config(Settings):
    """The top level. A study may add a section under its own name."""

    model_config = ConfigDict(extra="allow")

    study: Any = "compare"
    """A built-in study, or your own as `file.py:Class`."""
    seed: Annotated[int, Field(ge=0, lt=2**30)] = 0
    """Decides the split, the training and the agents' luck."""
    training_seeds: Annotated[PositiveInt, Field(le=100)] = 1
    """How many times each recommender that takes a seed is trained. Intervals cover them all."""
    recommenders: Annotated[list[RecommenderSpec], Field(min_length=1)] = [
        RecommenderSpec.parse(name) for name in ("random", "popular", "als")
    ]
    """The recommenders to try."""
    sweep: dict[str, Annotated[list[Any], Field(min_length=1)]] = Field(default={}, repr=False)
    """Values to try for any dotted keys, in every combination. A list in place of one
    value does the same, except among a recommender's own keys."""
    data: DataSettings = DataSettings()
    agents: AgentSettings = AgentSettings()
    session: SessionSettings = SessionSettings()
    timeline: TimelineSettings | None = None
    assumptions: Assumptions = Assumptions()
    llm: LLMSettings = LLMSettings()
    train: TrainSettings = TrainSettings()
    execution: ExecutionSettings = ExecutionSettings()

    _folder: Path = Path()

    @model_validator(mode="before")
    @classmethod
    def _lists_are_swept(cls, given: Any) -> Any:
        if not isinstance(given, dict) or not isinstance(given.get("sweep", {}), dict):
            return given
        listed = dict(_lists_for_single_values(cls, given))
        firsts = {key: values[0] for key, values in listed.items()}
        return overridden(given, firsts) | {"sweep": listed | given.get("sweep", {})}

    @model_validator(mode="after")
    def _one_clock(self) -> Self:
        if self.timeline and self.session.rounds > 1:
            raise ValueError(
                "session.rounds and timeline both say how often agents come. Remove session.rounds, and "
                "for a visit every day set timeline.daily to true."
            )
        return self

    @field_validator("timeline", mode="before")
    @classmethod
    def _true_is_the_usual(cls, timeline: Any) -> Any:
        return ({} if timeline else None) if isinstance(timeline, bool) else timeline

    @field_validator("sweep")
    @classmethod
    def _bounded(cls, sweep: dict[str, list[Any]]) -> dict[str, list[Any]]:
        if math.prod(map(len, sweep.values())) > MOST_CELLS:
            raise ValueError(f"it has more than {MOST_CELLS:,} cells. List fewer values.")
        return sweep

    @property
    def days(self) -> int:
        """How many days a trial lasts."""
        return self.timeline.days if self.timeline else self.session.rounds

    @property
    def baseline(self) -> RecommenderSpec:
        """The recommender that `compare.baseline` names, and by default `popular`."""
        name = ((self.model_extra or {}).get("compare") or {}).get("baseline")
        specs = {spec.name: spec for spec in self.recommenders}
        if name is not None and name not in specs:
            raise ConfigError(
                f"compare.baseline: no recommender is called '{name}'. {suggest(name, specs)}"
            )
        return specs.get(name or "popular") or RecommenderSpec.parse("popular")

    @property
    def folder(self) -> Path:
        """The folder that its relative paths start from."""
        return self._folder

    def path(self, given: Path) -> Path:
        """A path in a study's section, from the config file's folder."""
        return self._folder / given.expanduser()

    @field_validator("recommenders")
    @classmethod
    def _distinct(cls, specs: list[RecommenderSpec]) -> list[RecommenderSpec]:
        names = [spec.name for spec in specs]
        if twice := next((name for name in names if names.count(name) > 1), None):
            raise ValueError(f"two are called '{twice}'. Name each, as in {{name: b, use: mf}}.")
        return specs

    def varied(self, changes: Mapping[str, Any], folder: Path | None = None) -> Self:
        """A copy with other values at some dotted keys, and perhaps another `folder`."""
        other = self.parse(overridden(plain(self), changes))
        other._folder = folder or self._folder
        return other

    def for_study(self, name: str) -> Self:
        """The same data, agents and recommenders under another study."""
        other = self.varied({"study": name})
        if self.study != name and other.model_extra:
            other.model_extra.pop(str(self.study), None)
        return other


def section_of(field: FieldInfo) -> type[Settings] | None:
    """The settings that a key holds, if it is a section."""
    kinds = (
        get_args(field.annotation)
        if get_origin(field.annotation) is UnionType
        else [field.annotation]
    )
    return next(
        (kind for kind in kinds if isinstance(kind, type) and issubclass(kind, Settings)), None
    )


def _lists_for_single_values(
    model: type[Settings], given: dict[str, Any], prefix: str = ""
) -> Iterator[tuple[str, list[Any]]]:
    for key, field in model.model_fields.items():
        value = given.get(key)
        if isinstance(value, dict) and (section := section_of(field)):
            yield from _lists_for_single_values(section, value, f"{prefix}{key}.")
        elif isinstance(value, list) and value:
            holds_many = (
                get_origin(kind) for kind in (field.annotation, *get_args(field.annotation))
            )
            if not ({list, tuple, dict} & set(holds_many) or section_of(field)):
                yield prefix + key, value
