"""One recommender under one condition, and its stored results."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import feather

from recsandbox.data.split import Split
from recsandbox.experiments import metrics
from recsandbox.experiments.statistics import Estimate
from recsandbox.support.storage import replacing

TABLES = ("impressions", "pages", "sessions")
STORED = ("critiques", *TABLES)
"""In the order of writing, so that a shard with a sessions file is whole."""


@dataclass(eq=False)
class Replicate:
    """The results under one training seed: a few files for each shard, holding row numbers."""

    folder: Path
    shards: list[range]

    def path(self, table: str, shard: range | None = None) -> Path:
        span = "" if shard is None else f"{shard.start}-{shard.stop}."
        return self.folder / f"{span}{table}.arrow"

    def write(self, name: str, table: pa.Table, shard: range | None = None) -> None:
        with replacing(self.path(name, shard)) as scratch:
            feather.write_feather(table, scratch, compression="uncompressed")

    def store(self, shard: range, tables: dict[str, pa.Table]) -> None:
        for name in STORED:
            self.write(name, tables[name], shard)

    def read(self, table: str) -> Iterator[pa.Table]:
        stored = (feather.read_table(self.path(table, shard)) for shard in self.shards)
        return (part for part in stored if len(part))

    def frame(self, table: str) -> pd.DataFrame:
        parts = list(self.read(table)) or [pa.table({})]
        return pa.concat_tables(parts, promote_options="default").to_pandas()

    def top(self) -> tuple[np.ndarray, np.ndarray]:
        """The users who were scored offline, and their top items with train and valid left out."""
        table = feather.read_table(self.path("top"))
        return table["user"].to_numpy(), np.stack([c.to_numpy() for c in table.columns[1:]], axis=1)


@dataclass(eq=False)
class Trial:
    recommender: str
    condition: str
    split: Split
    replicates: list[Replicate]
    cell: str = ""
    seeded: bool = False
    """Whether its results depend on a training seed."""

    @property
    def setting(self) -> str:
        """What the tables call its condition: in a sweep, the cell comes first."""
        return (
            "; ".join(filter(None, [self.cell, self.condition * (self.condition != "origin")]))
            or "origin"
        )

    def frame(self, table: str, most_agents: int | None = None) -> pd.DataFrame:
        """`impressions`, `pages` or `sessions` under the first training seed, with row numbers."""
        first = self.replicates[0]
        shards = [shard for shard in first.shards if shard.start < (most_agents or np.inf)]
        rows = Replicate(first.folder, shards).frame(table)
        return rows[rows["agent_id"] < most_agents] if most_agents and len(rows) else rows

    @cached_property
    def metrics(self) -> dict[str, Estimate]:
        each = [self._measure(replicate) for replicate in self.replicates]
        if self.seeded:
            each = [
                {name: estimate.trained_once() for name, estimate in found.items()}
                for found in each
            ]
        return {name: Estimate.over_seeds([found[name] for found in each]) for name in each[0]}

    def _measure(self, replicate: Replicate) -> dict[str, Estimate]:
        sessions, size = replicate.frame("sessions"), self.split.train.shape[0]
        found = {
            name: Estimate.of(values.to_numpy(), sessions["user"].to_numpy(), size)
            for name, values in metrics.simulated(sessions, self.split.scale is not None).items()
        }
        if replicate.path("top").exists():
            users, top = replicate.top()
            for name, values in metrics.offline(users, top, self.split.test).items():
                found[name] = Estimate.of(values, users, size)
        return found
