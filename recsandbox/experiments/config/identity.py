"""A config as JSON with no secret in it: to describe a run, and to tell it from another."""

import json
from datetime import date
from pathlib import Path
from typing import Any

from recsandbox.experiments.config.overrides import plain
from recsandbox.experiments.config.schema import Config
from recsandbox.support.secrets import (
    Secret,
    checksum,
    concealed,
    leaves,
    names_credential,
    revealed,
)

NO_EFFECT_ON_RESULTS = (
    "execution", "compare.metrics", "data.path", "data.items", "data.history", "data.users",
    "llm.concurrency", "llm.timeout", "llm.max_", "llm.prices",
    "llm.reply_tokens", "llm.options.max_tokens", "llm.options.max_completion_tokens",
)  # fmt: skip
"""Keys that may change between a run and its resume. The data is known by its hash, and
a user's metrics by their code."""


def described(config: Config) -> dict[str, Any]:
    """The whole resolved config, for the manifest."""
    return json.loads(json.dumps(_concealed(config), default=_label))


def identity_of(config: Config) -> dict[str, Any]:
    """The dotted keys that bear on the results and differ from their defaults, with their values."""
    sweep = {key: [_bearing(key, each) for each in values] for key, values in config.sweep.items()}
    config = config.varied({"sweep": sweep})
    defaults, keys = (
        _flat(json.loads(json.dumps(_concealed(each), default=_identifier)))
        for each in (Config(), config)
    )
    changed = {key: value for key, value in keys.items() if value != defaults.get(key)}
    return {key: value for key, value in changed.items() if _bears_on_results(key)}


def _bears_on_results(key: str) -> bool:
    is_llm_key = (
        key.startswith("llm.options.")
        and names_credential(key)
        and not key.endswith(("headers", "query"))
    )
    return not (is_llm_key or key.startswith(NO_EFFECT_ON_RESULTS))


def _bearing(key: str, value: Any) -> Any:
    """A swept section of the LLM's settings, without what may change before a resume."""
    if not (isinstance(value, dict) and (key == "llm" or key.startswith("llm.options"))):
        return value
    kept = {name: _bearing(f"{key}.{name}", inner) for name, inner in value.items()}
    return {name: inner for name, inner in kept.items() if _bears_on_results(f"{key}.{name}")}


def swept(config: Config) -> dict[str, list[Any]]:
    """The sweep, with a Secret in place of each value that holds one where it is put."""
    firsts = {key: values[0] for key, values in config.sweep.items()}

    def shown(key: str, value: Any) -> Any:
        cell = config.varied(firsts | {key: value, "sweep": {}})
        return Secret(value) if _holds_secret(_concealed(cell), key) else value

    return {key: [shown(key, value) for value in values] for key, values in config.sweep.items()}


def _concealed(config: Config) -> dict[str, Any]:
    """The section of a user's own study is concealed as a plug-in's arguments are."""
    own = not isinstance(config.study, str) or ":" in config.study
    sections = {
        key: concealed(key, value) for key, value in (config.model_extra or {}).items() if own
    }
    return plain(config) | sections | {"sweep": swept(config)}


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
        config = named.get(step, named) if isinstance(named, dict) else named
    return any(map(_is_hidden, leaves(config)))


def _flat(section: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in section.items():
        flat |= (
            _flat(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
        )
    return flat
