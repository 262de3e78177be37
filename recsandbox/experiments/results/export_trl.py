"""Agents' scores, critiques and preferences as JSON Lines, in TRL's conversational forms."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from recsandbox.experiments.results.result import Result
from recsandbox.support.errors import ConfigError
from recsandbox.support.storage import write_text

SESSION = ["recommender", "condition", "training_seed", "agent_id", "round"]
Example = dict[str, Any]


def write(result: Result, shown: pd.DataFrame, out: Path) -> None:
    """Write scoring.jsonl, critiques.jsonl and preferences.jsonl for the impressions `shown`."""
    if "critiques" not in result:
        raise ConfigError(
            "No agent gave a critique in this run. Export an interactive or instructions study."
        )
    lists = shown.groupby([*SESSION, "page"], sort=False).agg(
        titles=("title", list), watched=("watched", list)
    )
    pages = lists.join(result["pages"].set_index([*SESSION, "page"])["satisfaction"])
    said = result["critiques"].set_index([*SESSION, "page"])["sentence"].to_dict()
    files: dict[str, list[Example]] = {"scoring": [], "critiques": [], "preferences": []}
    for session, own in pages.groupby(SESSION, sort=False):
        if any((*session, page) in said for page in range(len(own) + 1)):
            for name, example in _examples(
                own.to_dict("records"), [said.get((*session, page)) for page in range(len(own) + 1)]
            ):
                files[name].append(example)
    for name, examples in files.items():
        write_text(
            out / f"{name}.jsonl",
            "".join(json.dumps(example, ensure_ascii=False) + "\n" for example in examples),
        )


def _examples(pages: list[Example], said: list[str | None]) -> Iterator[tuple[str, Example]]:
    """`said[n]` came after page `n`."""
    taken: list[str] = []
    for at, page in enumerate(pages):
        wishes = " ".join(filter(None, said[: at + 1]))
        context = (
            f"A person has taken: {_listed(taken) or 'nothing yet'}. "
            f"They have said: {wishes or 'nothing'}"
        )
        for title, watched in zip(page["titles"], page["watched"], strict=True):
            question = f"{context}\nWould they take {title}? Answer yes or no."
            yield (
                "scoring",
                {
                    "prompt": _says("user", question),
                    "completion": _says("assistant", "yes" if watched else "no"),
                },
            )
        if reason := said[at + 1]:
            shown = (
                f"{context}\nThey are shown: {_listed(page['titles'])}. What do they want changed?"
            )
            yield (
                "critiques",
                {"prompt": _says("user", shown), "completion": _says("assistant", reason)},
            )
            if at + 1 < len(pages) and pages[at + 1]["satisfaction"] > page["satisfaction"]:
                lists = {"chosen": pages[at + 1]["titles"], "rejected": page["titles"]}
                sides = {
                    side: _says("assistant", _listed(titles)) for side, titles in lists.items()
                }
                yield (
                    "preferences",
                    {
                        "prompt": _says(
                            "user", f"{context}\nNow they say: {reason}\nRecommend some."
                        ),
                        **sides,
                        "reason": reason,
                    },
                )
        taken += [
            title for title, watched in zip(page["titles"], page["watched"], strict=True) if watched
        ]


def _says(role: str, content: str) -> list[dict[str, str]]:
    return [{"role": role, "content": content}]


def _listed(titles: Iterable[str]) -> str:
    return "; ".join(titles)
