"""A first config for a user's own data."""

import os
from pathlib import Path

import yaml

from recsandbox.data import datasets
from recsandbox.data.loading import load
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
    """Read the data first, so that what is written is known to work."""
    if path.exists():
        raise ConfigError(f"{path} exists already. Choose another name with --out.")
    users = load(config.data).train.shape[0]
    data = config.data.model_dump(mode="json", exclude_defaults=True) | {"path": config.data.path}
    for key in ("path", "items"):
        if key in data and data[key] not in datasets.NAMES:
            data[key] = os.path.join(".", os.path.relpath(data[key], path.resolve().parent))  # noqa: PTH118
    head = yaml.safe_dump({"data": data}, allow_unicode=True)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(
        head + REST % ("all" if users <= MOST_AGENTS else MOST_AGENTS), encoding="utf-8"
    )
