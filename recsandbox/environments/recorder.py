"""What happened in a shard, as columns of row numbers."""

from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa

from recsandbox.agents.actions import AgentBatch, Page, Reaction
from recsandbox.data.critique import Critique

Columns = dict[str, np.ndarray]
Tables = dict[str, pa.Table]

TABLES = ("impressions", "pages", "sessions", "critiques")
ENDINGS = ("left", "page_limit", "exhausted", "failed")
LEFT, PAGE_LIMIT, EXHAUSTED, FAILED = range(4)
BROWSING = -1


def whose(visitors: AgentBatch) -> Columns:
    """The columns that say whose each row is."""
    return {
        "day": visitors.day,
        "round": visitors.round,
        "agent_id": visitors.agent,
        "user": visitors.user,
    }


def impressions(page: Page, reaction: Reaction, propensity: np.ndarray | None) -> Columns:
    """One row for each item that was shown and answered."""
    slots = page.items.shape[1]
    columns = {name: values.repeat(slots) for name, values in whose(page.visitors).items()}
    columns |= {
        "page": page.number.repeat(slots),
        "slot": np.tile(np.arange(1, slots + 1, dtype=np.int32), len(page.items)),
        "item": page.items,
        "p_watch": reaction.p_watch.astype(np.float32),
        "aligned": reaction.aligned,
        "watched": reaction.watched,
        "expected_rating": reaction.expected_rating.astype(np.float32),
        "rating": np.where(reaction.watched, reaction.rating, np.nan),
        "would_rate": reaction.rating,
        "examined": page.items >= 0 if reaction.examined is None else reaction.examined,
    }
    if propensity is not None:
        columns["propensity"] = propensity
    if reaction.feelings is not None:
        columns["feeling"] = reaction.feelings
    return _where(columns, ((page.items >= 0) & ~reaction.failed[:, None]).ravel())


def pages(page: Page, reaction: Reaction, answers: np.ndarray | None) -> Columns:
    """One row for each page: the emotional record."""
    emotions = reaction.emotions.T.astype(np.float32)
    columns = whose(page.visitors) | {"page": page.number}
    columns |= dict(zip(("satisfaction", "boredom", "fatigue"), emotions, strict=True))
    if answers is not None:
        columns["answer"] = answers
    if reaction.thoughts is not None:
        columns["thought"] = np.array(reaction.thoughts, dtype=object)
    return _where(columns, ~reaction.failed)


def critiques(visitors: AgentBatch, after_page: np.ndarray, said: Sequence[Critique]) -> Columns:
    """One row for each critique."""
    distinct: dict[Critique, int] = {}
    rows = np.array([distinct.setdefault(critique, len(distinct)) for critique in said], int)
    words = {
        name: np.array([getattr(critique, name) for critique in distinct], object)[rows]
        for name in ("more", "less", "era", "sentence")
    }
    return whose(visitors) | {"page": after_page} | words


def _where(columns: Columns, kept: np.ndarray) -> Columns:
    rows = slice(None) if kept.all() else kept
    return {name: values.ravel()[rows] for name, values in columns.items()}


def table(batches: Iterable[Columns]) -> pa.Table:
    """Batches of columns as one Arrow table, in an order that does not depend on where shards were cut."""

    def array(values: np.ndarray) -> pa.Array:
        return pa.array(values, pa.string() if values.dtype == object else None)

    parts = [pa.table({name: array(values) for name, values in batch.items()}) for batch in batches]
    whole = pa.concat_tables(parts, promote_options="default") if parts else pa.table({})
    return (
        whole.take(np.argsort(whole["agent_id"].to_numpy(), kind="stable")) if len(whole) else whole
    )
