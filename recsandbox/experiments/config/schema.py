"""A whole experiment's config: reading it, overriding keys, and describing it safely."""

import copy
import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Self

import yaml
from pydantic import (
    BeforeValidator,
    ConfigDict,
    Field,
    PositiveInt,
    field_validator,
    model_validator,
)

from recsandbox.agents.settings import AgentSettings, Assumptions
from recsandbox.data import datasets
from recsandbox.data.loading import DataSettings
from recsandbox.data.readers.tabular import read_text
from recsandbox.environments.settings import SessionSettings
from recsandbox.llm.settings import LLMSettings
from recsandbox.recommenders.spec import RecommenderSpec
from recsandbox.support import plugins
from recsandbox.support.errors import ConfigError
from recsandbox.support.secrets import Secret, Url, checksum, concealed, leaves, revealed
from recsandbox.support.settings import Settings

Source = str | Path | Mapping[str, Any]
Overrides = Mapping[str, Any] | Iterable[str]

NO_EFFECT_ON_RESULTS = (
    "execution", "data.path", "data.items", "llm.concurrency", "llm.timeout", "llm.max_", "llm.prices",
    "llm.reply_tokens", "llm.options.api_key", "llm.options.max_tokens", "llm.options.max_completion_tokens",
)  # fmt: skip
"""Keys that may change between a run and its resume. The data is known by its hash."""
MOST_CELLS = 1000
LARGEST_CONFIG, DEEPEST, MOST_VALUES = 2 * 10**6, 50, 200_000
"""In bytes, in levels of nesting, and with each alias counted as all that it stands for."""


class ExecutionSettings(Settings):
    """How the work is done. Nothing here changes a result."""

    batch_size: Annotated[int, Field(ge=1, le=10_000_000)] = 4096
    """Agents in a shard: the unit of memory use and of resuming."""
    threads: PositiveInt | None = None
    """Shards that run at once on this machine. By default one for each core, up to 8."""
    ray: Annotated[Url, BeforeValidator(Url.of)] | None = None
    """Train and browse on Ray: `local`, `auto`, or a cluster's address."""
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
    assumptions: Assumptions = Assumptions()
    llm: LLMSettings = LLMSettings()
    execution: ExecutionSettings = ExecutionSettings()

    _folder: Path = Path()

    @model_validator(mode="before")
    @classmethod
    def _lists_are_swept(cls, given: Any) -> Any:
        if not isinstance(given, dict) or not isinstance(given.get("sweep", {}), dict):
            return given
        listed = dict(_lists_for_single_values(cls, given))
        firsts = {key: values[0] for key, values in listed.items()}
        return _overridden(given, firsts) | {"sweep": listed | given.get("sweep", {})}

    @field_validator("sweep")
    @classmethod
    def _bounded(cls, sweep: dict[str, list[Any]]) -> dict[str, list[Any]]:
        if math.prod(map(len, sweep.values())) > MOST_CELLS:
            raise ValueError(f"it has more than {MOST_CELLS:,} cells. List fewer values.")
        return sweep

    def resolve_paths(self) -> "Config":
        """With every path made absolute, from the config file's folder."""
        return _resolve_paths(self, self._folder)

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

    def varied(self, changes: Mapping[str, Any]) -> Self:
        """A copy with other values at some dotted keys."""
        other = self.parse(_overridden(_plain(self), changes))
        other._folder = self._folder
        return other

    def for_study(self, name: str) -> Self:
        """The same data, agents and recommenders under another study."""
        other = self.varied({"study": name})
        if self.study != name and other.model_extra:
            other.model_extra.pop(str(self.study), None)
        return other

    def swept(self) -> dict[str, list[Any]]:
        """The sweep, with a Secret in place of each value that holds one where it is put."""
        firsts: dict[str, Any] = {key: values[0] for key, values in self.sweep.items()} | {
            "sweep": {}
        }
        return {
            key: [
                Secret(value)
                if _holds_secret(self.varied(firsts | {key: value})._public(), key)
                else value
                for value in values
            ]
            for key, values in self.sweep.items()
        }

    def _public(self) -> dict[str, Any]:
        """As dicts, with the section of a user's own study concealed as a plug-in's arguments are."""
        own = not isinstance(self.study, str) or ":" in self.study
        sections = {
            key: concealed(key, value) for key, value in (self.model_extra or {}).items() if own
        }
        return _plain(self) | sections | {"sweep": self.swept()}

    def described(self) -> dict[str, Any]:
        """The resolved config as JSON, with no secret in it."""
        return json.loads(json.dumps(self._public(), default=_label))

    def identity(self) -> dict[str, Any]:
        """What makes this run differ from another: every key that bears on the results."""
        defaults, keys = (
            _flat(json.loads(json.dumps(each._public(), default=_identifier)))
            for each in (type(self)(), self)
        )
        return {
            key: value
            for key, value in keys.items()
            if value != defaults.get(key) and not key.startswith(NO_EFFECT_ON_RESULTS)
        }


def read_config(source: Source, overrides: Overrides = (), base: Path | None = None) -> Config:
    """From a file, whose paths are relative to it unless there is a `base`, or from a dict."""
    if isinstance(source, Mapping):
        given, folder = dict(source), Path.cwd()
    else:
        given, folder = _read_yaml(Path(source)), Path(source).parent
    changes = overrides if isinstance(overrides, Mapping) else assignments(overrides)
    return _resolve_paths(Config.parse(_overridden(given, changes)), base or folder)


def _read_yaml(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise ConfigError(f"There is no config file {path}. Check the path.")
    if path.stat().st_size > LARGEST_CONFIG:
        raise ConfigError(
            f"{path.name} is over {LARGEST_CONFIG // 10**6} MB, too large for a config. Name data in data.path."
        )
    given = _yaml(read_text(path), path.name) or {}
    if not isinstance(given, dict):
        raise ConfigError(
            f"{path.name} is not a config. Write `key: value` lines, as in `seed: 0`."
        )
    return given


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:  # YAML would silently keep only the last
                raise yaml.MarkedYAMLError(
                    None, None, f"'{key.value}' is there twice", key.start_mark
                )
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


# YAML 1.1 reads 1e-3 as text, which a plug-in would then get as its learning rate.
_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"^-?\d+(\.\d*)?[eE][-+]?\d+$"), None
)


def _yaml(text: str, where: str) -> Any:
    try:
        _check_size(text)
        return yaml.load(text, _Loader)
    except yaml.YAMLError as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", "not text")
        line = f", line {mark.line + 1}" if mark else ""
        raise ConfigError(f"{where}{line}: {problem}. Mend the YAML there.") from None


def _check_size(text: str) -> None:
    """Count from the parser's events, before anything is built of them."""
    anchors: dict[str, tuple[float, int]] = {}
    """Each one's values and depth. Inside itself an anchor is endless."""
    unclosed: list[tuple[str | None, float, int]] = []
    values, deepest = 0.0, 0
    for event in yaml.parse(text, _Loader):
        if isinstance(event, yaml.CollectionStartEvent):
            unclosed.append((event.anchor, values, deepest))
            anchors[str(event.anchor)], deepest = (math.inf, 0), 0
        size, depth = (
            anchors.get(str(event.anchor), (1, 0)) if isinstance(event, yaml.AliasEvent) else (1, 0)
        )
        values, deepest = values + size, max(deepest, len(unclosed) + depth)
        if values > MOST_VALUES or deepest > DEEPEST:
            what = (
                f"nests more than {DEEPEST} deep"
                if deepest > DEEPEST
                else f"holds over {MOST_VALUES:,} values, aliases unfolded"
            )
            mark: Any = event.start_mark
            raise yaml.MarkedYAMLError(None, None, f"it {what}", mark)
        if isinstance(event, yaml.CollectionEndEvent):
            anchor, before, outside = unclosed.pop()
            anchors[str(anchor)], deepest = (
                (values - before, deepest - len(unclosed)),
                max(deepest, outside),
            )


def assignments(texts: Iterable[str]) -> dict[str, Any]:
    """What `--set` was given."""
    return dict(map(_assignment, texts))


def _assignment(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    if not equals or not key:
        raise ConfigError("Write each --set as key.path=value, such as agents.count=100.")
    return key.strip(), _yaml(value, f"--set {key}")


def _lists_for_single_values(
    model: type[Settings], given: dict[str, Any], prefix: str = ""
) -> Iterator[tuple[str, list[Any]]]:
    for key, field in model.model_fields.items():
        value = given.get(key)
        if isinstance(value, dict) and isinstance(field.default, Settings):
            yield from _lists_for_single_values(type(field.default), value, f"{prefix}{key}.")
        elif (
            isinstance(value, list)
            and value
            and not re.search("list|tuple|dict|Settings|Assumptions", str(field.annotation))
        ):
            yield prefix + key, value


def _overridden(given: dict[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    for key, value in changes.items():
        given = _with(given, key.split("."), value, key)
    return given


def _with(section: Any, path: list[str], value: Any, key: str) -> Any:
    if not path:
        return value
    step, section = path[0], {} if section is None else copy.copy(section)
    if isinstance(section, list) and key.startswith("recommenders."):
        entries = [_plain(RecommenderSpec.parse(entry, "recommenders")) for entry in section]
        names = [entry["name"] for entry in entries]
        if step not in names:
            raise ConfigError(f"{key}: no recommender is called '{step}'. There are {names}.")
        entries[names.index(step)] = _with(entries[names.index(step)], path[1:], value, key)
        return entries
    if not isinstance(section, dict):
        raise ConfigError(
            f"{key}: what comes before '{step}' is a value, and has no keys. Shorten the key."
        )
    return section | {step: _with(section.get(step), path[1:], value, key)}


def _resolve_paths(config: Config, folder: Path) -> Config:
    def path(value: Any) -> Any:
        return (
            str((folder / Path(value).expanduser()).resolve()) if isinstance(value, str) else value
        )

    changes = {
        "study": plugins.resolve_path(config.study, folder),
        "agents.brain": plugins.resolve_path(config.agents.brain, folder),
        "data.items": path(config.data.items),
        "data.random_sample": path(config.data.random_sample),
        "llm.prompts": path(config.llm.prompts),
    }
    if not datasets.is_name(config.data.path, folder):
        changes["data.path"] = path(config.data.path)
    changes["recommenders"] = [
        _plain(spec)
        | {"use": plugins.resolve_path(spec.use, folder)}
        | {key: path(value) for key, value in spec.arguments.items() if key.endswith("path")}
        for spec in config.recommenders
    ]
    anchored = config.varied(changes)
    anchored._folder = folder
    return anchored


def _plain(value: Any) -> Any:
    """Settings as dicts. Unlike `model_dump`, this leaves a user's own objects alone."""
    if isinstance(value, Settings):
        return {key: _plain(inner) for key, inner in value}
    return [_plain(inner) for inner in value] if isinstance(value, list) else value


def _label(value: Any) -> str:
    if isinstance(value, Path | date | Secret):
        return str(value)
    return f"<{getattr(value, '__qualname__', type(value).__qualname__)}>"


def _identifier(value: Any) -> str:
    """As `_label`, but two secrets differ."""
    if not _is_hidden(value):
        return _label(value)
    return f"{value} {checksum(json.dumps(revealed(value), default=_identifier))}"


def _is_hidden(value: Any) -> bool:
    return isinstance(value, Secret) and repr(value) != value.reveal()


def _holds_secret(config: Any, key: str) -> bool:
    for step in key.split("."):
        named = {entry["name"]: entry for entry in config} if isinstance(config, list) else config
        config = named.get(step, named)  # a renamed recommender is looked through whole
    return any(map(_is_hidden, leaves(config)))


def _flat(section: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in section.items():
        flat |= (
            _flat(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
        )
    return flat
