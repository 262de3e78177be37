"""Reading a config from YAML or a dict, with `--set` applied and its paths resolved."""

import math
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import yaml

from recsandbox.data import datasets
from recsandbox.data.readers.tabular import read_text
from recsandbox.experiments.config.overrides import overridden, plain
from recsandbox.experiments.config.schema import Config
from recsandbox.llm.settings import LOCAL
from recsandbox.support import plugins
from recsandbox.support.errors import ConfigError

Source = str | Path | Mapping[str, Any]
Overrides = Mapping[str, Any] | Iterable[str]

LARGEST_CONFIG, DEEPEST, MOST_VALUES = 2 * 10**6, 50, 200_000
"""In bytes, in levels of nesting, and with each alias counted as all that it stands for."""


def read_config(source: Source, overrides: Overrides = (), base: Path | None = None) -> Config:
    """The config in a YAML file or a dict, with `overrides`. Paths start from `base`, or the file's folder."""
    if isinstance(source, Mapping):
        given, folder = dict(source), Path.cwd()
    else:
        given, folder = _read_yaml(Path(source)), Path(source).parent
    changes = overrides if isinstance(overrides, Mapping) else assignments(overrides)
    return resolve_paths(Config.parse(overridden(given, changes)), base or folder)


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


def resolve_paths(config: Config, folder: Path) -> Config:
    """The config with every path made absolute, from `folder`."""

    def path(value: Any) -> Any:
        return (
            str((folder / Path(value).expanduser()).resolve()) if isinstance(value, str) else value
        )

    def is_folder(name: str | None) -> bool:
        return bool(name) and os.path.isdir(path(name))  # noqa: PTH112 (a long name must not raise)

    changes = {
        "study": plugins.resolve_path(config.study, folder),
        "agents.brain": plugins.resolve_path(config.agents.brain, folder),
        **{f"data.{key}": path(getattr(config.data, key)) for key in ("items", "history", "users")},
        "data.random_sample": path(config.data.random_sample),
        "llm.prompts": path(config.llm.prompts),
    }
    if is_folder(config.train.model):
        changes["train.model"] = path(config.train.model)
    model = str(config.llm.model) if isinstance(config.llm.model, str | Path) else ""
    if is_folder(model.removeprefix(LOCAL)):
        changes["llm.model"] = LOCAL + path(model.removeprefix(LOCAL))
    elif re.fullmatch(r"[^:]*/[^:]*", model) and "model_provider" not in config.llm.options:
        raise ConfigError(
            f"llm.model: there is no folder {path(model)}. For a model "
            f"on the Hugging Face hub, write {LOCAL}{model}."
        )
    if config.agents.brain == "llm" and changes.get("llm.model", model).startswith(LOCAL):
        changes["agents.brain"] = "local"
    if config.timeline:
        changes["timeline.model"] = plugins.resolve_path(config.timeline.model, folder)
    if not datasets.is_name(config.data.path, folder):
        changes["data.path"] = path(config.data.path)
    changes["recommenders"] = [
        plain(spec)
        | {"use": plugins.resolve_path(spec.use, folder)}
        | {key: path(value) for key, value in spec.arguments.items() if key.endswith("path")}
        for spec in config.recommenders
    ]
    return config.varied(changes, folder)
