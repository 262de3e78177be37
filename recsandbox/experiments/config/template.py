"""A first config for a user's own data."""

import os
from pathlib import Path

import yaml

from recsandbox.data import datasets
from recsandbox.data.loading import load
from recsandbox.data.readers.columns import plain
from recsandbox.data.settings import TABLES
from recsandbox.experiments.config.schema import Config
from recsandbox.support.errors import ConfigError

REST = """\
recommenders:
  - popular
  - als
  # - {name: mine, use: "my_models.py:MyModel"}
agents: {count: %s, brain: fitted}
session: {page_size: 4, max_pages: 5}
"""
MOST_AGENTS = 20_000


def write_starter(config: Config, path: Path) -> None:
    """Write a config with all that was guessed about the data, which is read first and so known to work."""
    if path.exists():
        raise ConfigError(f"{path} exists already. Choose another name with --out.")
    split = load(config.data)
    users, reading = split.train.shape[0], split.reading
    data = config.data.model_dump(mode="json", exclude_defaults=True) | {"path": config.data.path}
    columns = {role: name for role, name in reading.columns.items() if plain(name) != plain(role)}
    guesses = {"columns": columns | data.get("columns", {}), "events": reading.events}
    guesses |= {"split": split.method if split.method != "given" else data.get("split")}
    data = {"path": data["path"]} | data | {key: guess for key, guess in guesses.items() if guess}
    for key in (*TABLES, "random_sample"):
        if isinstance(data.get(key), str) and data[key] not in datasets.NAMES:
            data[key] = os.path.join(".", os.path.relpath(data[key], path.resolve().parent))  # noqa: PTH118
    head = yaml.safe_dump({"data": data}, allow_unicode=True, sort_keys=False)
    if reading.unused:
        head += f"  # Not used: {ascii(reading.unused)[1:-1]}\n"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(
        head + REST % ("all" if users <= MOST_AGENTS else MOST_AGENTS), encoding="utf-8"
    )
