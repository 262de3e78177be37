"""Write docs/config.md from the settings' own fields: `python scripts/config_reference.py`."""

import json
from pathlib import Path
from typing import get_args

from pydantic import BaseModel

from recsandbox.agents.settings import MOST_AGENTS
from recsandbox.data.readers import tabular
from recsandbox.experiments.config import loading, schema
from recsandbox.experiments.config.schema import Config
from recsandbox.experiments.studies import STUDIES
from recsandbox.experiments.studies.conversation.beam_search import SearchSettings
from recsandbox.experiments.studies.gated_reward.judges import JudgeSpec
from recsandbox.llm.settings import Prices
from recsandbox.recommenders.spec import BUILT_IN, RecommenderSpec
from recsandbox.support import plugins

PAGE = Path(__file__).parents[1] / "docs" / "config.md"
HEAD = """# Config reference

<!-- Written by scripts/config_reference.py. Edit the settings' docstrings instead. -->

Every key is optional unless it says otherwise. Paths are relative to the config file.
`--set key.path=value` overrides any key, and reaches a recommender's by its name:
`--set recommenders.als.dim=32`.
"""
LIMITS = f"""
## Limits

Input past a limit is refused before any work starts. Each key's own limit stands beside it below.

| what | at most |
|---|---|
| A config file | {loading.LARGEST_CONFIG // 10**6} MB, {loading.DEEPEST} levels of nesting, and {loading.MOST_VALUES:,} values with its aliases unfolded |
| A sweep | {schema.MOST_CELLS:,} cells |
| `agents.count` | {MOST_AGENTS:,} |
| A data file, unpacked | {tabular.LARGEST_FILE // 10**9} GB |
| A packed file that unpacks to over {tabular.SMALL_FILE // 10**6} MB | {tabular.MOST_EXPANSION} times its packed size |
| A Parquet file | {tabular.MOST_ROWS:,} rows |
| Lines above a table's header | {tabular.HEADER_LINES - 1} |
"""  # noqa: E501


def section(title: str, model: type[BaseModel], intro: bool = True) -> str:
    lines = [f"\n## {title}\n", *([" ".join(model.__doc__.split()) + "\n"] if intro else [])]
    rows = [
        f"| `{name}` | {default(field)} | {' '.join(field.description.split())}{limit(field)} |"
        for name, field in model.model_fields.items()
        if field.description
    ]
    return "\n".join(
        lines + (["| key | default | meaning |", "|---|---|---|", *rows, ""] if rows else [])
    )


def default(field) -> str:
    if field.is_required():
        return "" if "By default" in field.description else "required"
    value = json.dumps(field.default, default=lambda spec: spec.name).replace('"', "")
    return "" if field.default is None else f"`{value}`"


def limit(field) -> str:
    """The stated bounds, wherever in the annotation they are."""
    for bound in parts([*field.metadata, field.annotation]):
        for name, words in (("le", "At most"), ("lt", "Under")):
            if hasattr(bound, name):
                return f" {words} {getattr(bound, name):,}."
    return ""


def parts(annotations):
    for each in annotations:
        yield each
        yield from parts([*get_args(each), *getattr(each, "metadata", ())])


def render() -> str:
    parts = [HEAD, LIMITS, section("Top level", Config)]
    parts += [
        section(name, schema.section_of(field))
        for name, field in Config.model_fields.items()
        if schema.section_of(field)
    ]
    parts += [section("llm.prices", Prices), section("Each recommender", RecommenderSpec)]
    for name in BUILT_IN:
        if options := getattr(plugins.find(name, "recommenders", BUILT_IN), "Options", None):
            parts.append(section(f"Options of {name}", options, intro=False))
    parts += [
        section(f"Study: {name}", plugins.find(name, "studies", STUDIES))
        for name in STUDIES
        if name != "recommenders"
    ]
    return "".join(
        [
            *parts,
            section("conversation.search", SearchSettings),
            section("Each of gated-reward.judges", JudgeSpec),
        ]
    )


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
