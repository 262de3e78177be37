"""Dialogues between people and recommenders: ReDial, INSPIRED and CRSArena-Dial."""

import io
import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from recsandbox.data.readers.tabular import read_text
from recsandbox.data.text_columns import TEXT
from recsandbox.support.errors import DataError, one_line


@dataclass
class Turn:
    """One message of a dialogue, with the titles that it names."""

    by_user: bool
    text: str
    titles: list[str] = field(default_factory=list)
    """The items that it names."""


@dataclass
class Dialogue:
    """One person's conversation with a recommender."""

    session: str
    participant: str
    policy: str
    turns: list[Turn]
    annotations: dict[str, float] = field(default_factory=dict)
    partner: str | None = None
    """The person who recommended, if one did."""


def read_dialogues(path: Path) -> list[Dialogue]:
    """The dialogues of a file, or of all such files in a folder."""
    readers = {".jsonl": _redial, ".tsv": _inspired, ".json": _crsarena}
    files = [
        file
        for file in (sorted(path.iterdir()) if path.is_dir() else [path])
        if file.suffix.lower() in readers
    ]
    if not path.exists() or not files:
        raise DataError(
            f"{path} holds no dialogues. Point at ReDial's .jsonl, INSPIRED's .tsv or "
            "CRSArena-Dial's .json files."
        )
    dialogues = []
    for file in files:
        try:
            dialogues += readers[file.suffix.lower()](read_text(file))
        except (ValueError, KeyError, TypeError, SyntaxError, AttributeError) as error:
            raise DataError(
                f"{file.name} is not as its data set was published ({one_line(error)}). Use the "
                "original file."
            ) from None
    if not dialogues:
        raise DataError(f"{path} is empty. Point at a file that has dialogues.")
    return dialogues


def _redial(text: str) -> list[Dialogue]:
    def dialogue(row: dict[str, Any]) -> Dialogue:
        titles = {
            key: " ".join((title or "").split())
            for key, title in dict(row["movieMentions"] or {}).items()
        }
        turns = [
            Turn(
                message["senderWorkerId"] == row["initiatorWorkerId"],
                re.sub(r"@(\d+)", lambda match: titles.get(match[1], match[0]), message["text"]),
                [titles[key] for key in re.findall(r"@(\d+)", message["text"]) if titles.get(key)],
            )
            for message in row["messages"]
        ]
        return Dialogue(
            str(row["conversationId"]),
            str(row["initiatorWorkerId"]),
            "person",
            turns,
            partner=str(row["respondentWorkerId"]),
        )

    return [dialogue(json.loads(line)) for line in re.split("[\r\n]", text) if line.strip()]


def _inspired(text: str) -> list[Dialogue]:
    """It names no participants, so each dialogue counts as another person's."""
    table = pd.read_csv(io.StringIO(text), sep="\t", dtype=TEXT, keep_default_na=False)
    dialogues = []
    for name, rows in table.groupby("dialog_id", sort=False):
        turns = [
            Turn(
                row.speaker == "SEEKER",
                re.sub("QUOTATION_MARK", '"', row.text),
                [t.strip() for t in row.movies.split(";") if t.strip()],
            )
            for row in rows.itertuples()
        ]
        dialogues.append(Dialogue(str(name), str(name), "person", turns))
    return dialogues


def _crsarena(text: str) -> list[Dialogue]:
    return [
        Dialogue(
            row["conversation ID"],
            row["user"]["id"],
            row["agent"]["id"],
            [
                Turn(turn["participant"] == "USER", turn["utterance"])
                for turn in row["conversation"]
            ],
            {"satisfied": float(row["metadata"]["sentiment"] == "satisfied")},
        )
        for row in json.loads(text)
    ]
