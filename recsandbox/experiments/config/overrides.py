"""Setting dotted keys, such as `agents.count`, in a config that is still plain dicts."""

import copy
from collections.abc import Mapping
from typing import Any

from recsandbox.recommenders.spec import RecommenderSpec
from recsandbox.support.errors import ConfigError
from recsandbox.support.secrets import revealed
from recsandbox.support.settings import Settings


def overridden(given: dict[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """A copy of `given` with `changes` at their dotted keys."""
    for key, value in changes.items():
        given = _with(given, key.split("."), value, key)
    return given


def _with(section: Any, path: list[str], value: Any, key: str) -> Any:
    if not path:
        return value
    step, section = path[0], {} if section is None else copy.copy(revealed(section))
    if isinstance(section, list) and key.startswith("recommenders."):
        entries = [plain(RecommenderSpec.parse(entry, "recommenders")) for entry in section]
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


def plain(value: Any) -> Any:
    """Settings as dicts. Unlike `model_dump`, this leaves a user's own objects alone."""
    if isinstance(value, Settings):
        return {key: plain(inner) for key, inner in value}
    return [plain(inner) for inner in value] if isinstance(value, list) else value
