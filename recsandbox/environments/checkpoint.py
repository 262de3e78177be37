"""A day's tables are its checkpoint: they hold all that it did to the agents and told the policy."""

from typing import Protocol

import numpy as np
import pyarrow as pa

from recsandbox.agents.actions import Reaction
from recsandbox.environments.browsing import tell
from recsandbox.environments.recorder import FAILED, Columns, Tables
from recsandbox.environments.session import Sessions
from recsandbox.recommenders.policy import Policy


class Checkpoints(Protocol):
    """Where each shard's tables of each day are kept."""

    def holds(self, day: int, shard: range) -> bool:
        """Whether they are there."""

    def load(self, day: int, shard: range) -> Tables:
        """Read them."""

    def store(self, day: int, shard: range, tables: Tables) -> None:
        """Write them."""


class InMemory(dict[tuple[int, range], Tables]):
    """Checkpoints that are lost with the process."""

    def holds(self, day: int, shard: range) -> bool:
        """Whether the tables are there."""
        return (day, shard) in self

    def load(self, day: int, shard: range) -> Tables:
        """The tables."""
        return self[day, shard]

    def store(self, day: int, shard: range, tables: Tables) -> None:
        """Keep the tables."""
        self[day, shard] = tables


def restore(sessions: Sessions, day: int, tables: Tables, policy: Policy | None) -> Columns:
    """Do to `sessions`, and tell `policy`, what a stored day did. No brain and no recommender is asked.

    Returns the day's rows of the sessions table.
    """
    visits, pages, shown = (_columns(tables[name]) for name in ("sessions", "pages", "impressions"))
    rows = sessions.agent_ids.searchsorted(visits["agent_id"])
    sessions.begin(rows, day)
    for number in range(1, visits["pages"].max() + 1):
        page, slots = (
            {k: v[table["page"] == number] for k, v in table.items()} for table in (pages, shown)
        )
        items, did = _reaction(page, slots, sessions.settings.page_size)
        sessions.note(sessions.agent_ids.searchsorted(page["agent_id"]), items, did)
        if policy:
            tell(policy, slots)
    answered = visits["ended"] != FAILED
    sessions.end(
        rows[answered], visits["reflection"][answered].tolist() if "reflection" in visits else None
    )
    sessions.ended[rows], sessions.extended[rows] = visits["ended"], True
    return visits


def _columns(table: pa.Table) -> Columns:
    return {name: table[name].to_numpy() for name in table.column_names}


def _reaction(page: Columns, slots: Columns, size: int) -> tuple[np.ndarray, Reaction]:
    places = page["agent_id"].searchsorted(slots["agent_id"]), slots["slot"] - 1

    def spread(name: str, empty: object) -> np.ndarray:
        values = np.full((len(page["agent_id"]), size), empty, slots[name].dtype)
        values[places] = slots[name]
        return values

    watched, rating, no = (
        spread("watched", False),
        spread("rating", np.nan),
        np.zeros(len(page["page"]), bool),
    )
    emotions = np.column_stack(
        [page[name] for name in ("satisfaction", "boredom", "fatigue")]
    ).astype(float)
    return spread("item", -1), Reaction(
        watched, watched, rating, rating, rating, emotions, no, no,
        thoughts=page["thought"].tolist() if "thought" in page else None, examined=spread("examined", False),
    )  # fmt: skip
