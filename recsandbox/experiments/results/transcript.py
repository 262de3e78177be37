"""One agent's sessions in words, rebuilt from a run's tables."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from math import isnan
from typing import Any

import numpy as np

from recsandbox.agents.behaviour.exit_interview import template_answer
from recsandbox.agents.settings import Assumptions
from recsandbox.memory.store import Memory, MemoryKinds

Row = Mapping[str, Any]
TABLES = ("impressions", "pages", "sessions")
FEELINGS = ("satisfaction", "boredom", "fatigue")
_AGENT = np.zeros(1, int)


def visits(
    impressions: Sequence[Row],
    pages: Sequence[Row],
    sessions: Sequence[Row],
    kinds: MemoryKinds,
    assumed: Assumptions,
    exit_is_learned: bool,
) -> list[dict[str, Any]]:
    """An entry for each round. Impressions need a `title`, and `ended` is in words.

    The rows are written to a memory as they were in the run, so that it words them itself.
    """
    shown: dict[tuple[int, int], list[int]] = defaultdict(list)
    for at, row in enumerate(impressions):
        if row.get("examined", True):
            shown[row["round"], row["page"]].append(at)
    titles, capacity = (
        [row["title"] for row in impressions],
        len(impressions) + len(pages) + len(sessions),
    )
    memory = Memory(1, capacity, np.zeros((len(titles), 1), np.float32), kinds, assumed.retention)
    found, rule = [], None if exit_is_learned else assumed
    for session in sessions:
        before, emotions, slots = len(memory.held(0)), [0.0, 0.0, 0.0], []
        memory.start_round(_AGENT)
        for page in (page for page in pages if page["round"] == session["round"]):
            items, emotions = shown[page["round"], page["page"]], [page[name] for name in FEELINGS]
            did = (
                np.array([[impressions[at][name] for at in items]])
                for name in ("watched", "rating")
            )
            memory.write(
                _AGENT,
                np.array([items], np.int32),
                next(did),
                next(did),
                np.array([emotions]),
                [_words(page, "thought")],
            )
            slots.append([_slot(impressions[at]) for at in items])
        failed, own_words = session["ended"] == "failed", _words(session, "interview")
        if not failed:
            memory.reflect(_AGENT, [_words(session, "reflection")])
        found.append({
            "round": session["round"],
            "day": session.get("day", session["round"]),
            "ended": session["ended"],
            "satisfaction": None if failed else session["satisfaction"],
            "interview": "" if failed else own_words or template_answer(session, emotions, rule),
            "profile": _words(session, "profile"),
            "templated": not own_words,
            "memories": [memory.sentence(0, place, titles) for place in memory.held(0)[before:]],
            "pages": slots,
        })  # fmt: skip
    return found


def _slot(item: Row) -> list[Any]:
    p_watch, rating = (
        None if isnan(item[name]) else round(item[name], 2) for name in ("p_watch", "rating")
    )
    return [item["title"], int(item["watched"]), rating, p_watch, _words(item, "feeling")]


def _words(row: Row, column: str) -> str:
    return words.strip() if isinstance(words := row.get(column), str) else ""
