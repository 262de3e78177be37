"""One agent's sessions in words, rebuilt from a run's tables."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from math import isnan
from typing import Any

from recsandbox.agents.behaviour.exit_interview import template_answer
from recsandbox.agents.settings import Assumptions
from recsandbox.memory import records

Row = Mapping[str, Any]
FEELINGS = ("satisfaction", "boredom", "fatigue")


def visits(
    impressions: Iterable[Row],
    pages: Iterable[Row],
    sessions: Iterable[Row],
    memory: str,
    assumed: Assumptions,
) -> list[dict[str, Any]]:
    """An entry for each round. Impressions need a `title`, and `ended` is in words."""
    shown: dict[tuple[int, int], list[Row]] = defaultdict(list)
    felt: dict[int, list[Row]] = defaultdict(list)
    for row in impressions:
        if row.get("examined", True):
            shown[row["round"], row["page"]].append(row)
    for row in pages:
        felt[row["round"]].append(row)
    return [_visit(session, felt[session["round"]], shown, memory, assumed) for session in sessions]


def _visit(
    session: Row,
    pages: list[Row],
    shown: Mapping[tuple[int, int], list[Row]],
    memory: str,
    assumed: Assumptions,
) -> dict[str, Any]:
    factual, emotional = memory in ("both", "factual"), memory in ("both", "emotional")
    memories, emotions = [], [[page[name] for name in FEELINGS] for page in pages]
    for page, emotion in zip(pages, emotions, strict=True):
        for item in shown[page["round"], page["page"]] if factual else ():
            memories.append(records.fact_sentence(item["title"], item["watched"], item["rating"]))
        if emotional:
            memories.append(
                _with(records.emotion_sentence(page["page"], *emotion), page.get("thought"))
            )
    failed = session["ended"] == "failed"
    if emotional and pages and not failed:
        means = (sum(column) / len(column) for column in zip(*emotions, strict=True))
        memories.append(
            _with(records.reflection_sentence(session["round"], *means), session.get("reflection"))
        )
    own_words = _with("", session.get("interview"))
    last = emotions[-1] if emotions else [0.0, 0.0, 0.0]
    return {
        "round": session["round"],
        "ended": session["ended"],
        "satisfaction": None if failed else session["satisfaction"],
        "interview": "" if failed else own_words or template_answer(session, last, assumed),
        "profile": _with("", session.get("profile")),
        "templated": not own_words,
        "memories": memories,
        "pages": [[_slot(item) for item in shown[page["round"], page["page"]]] for page in pages],
    }


def _slot(item: Row) -> list[Any]:
    p_watch, rating = (
        None if isnan(item[name]) else round(item[name], 2) for name in ("p_watch", "rating")
    )
    return [item["title"], int(item["watched"]), rating, p_watch, _with("", item.get("feeling"))]


def _with(sentence: str, words: object) -> str:
    return f"{sentence} {words if isinstance(words, str) else ''}".strip()
