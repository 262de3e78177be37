"""The stored results of one recommender under one training seed."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from recsandbox.environments.checkpoint import InMemory
from recsandbox.environments.recorder import Tables
from recsandbox.experiments.results.schema import PARQUET, empty_shard
from recsandbox.support.places import Place

TOP = "top.arrow"
_UNTHREADED = pa.ipc.IpcReadOptions(use_threads=False)


@dataclass(eq=False)
class Replicate:
    """The results under one training seed: a few files for each day and shard, holding row numbers."""

    folder: Place
    shards: list[range]
    days: int = 1
    held_out: "Replicate | None" = None
    """The same recommender, answered by what the users really did."""

    def holds(self, day: int, shard: range) -> bool:
        """Whether all of a shard's tables of a day are stored."""
        return all(_is_whole(self._path(table, day, shard)) for table in PARQUET)

    def load(self, day: int, shard: range) -> Tables:
        """A shard's tables of a day."""
        return {table: _read(self._path(table, day, shard)) for table in PARQUET}

    def store(self, day: int, shard: range, tables: Tables) -> None:
        """Write a shard's tables of a day."""
        self.folder.create()
        for name, table in tables.items():
            _write(table, self._path(name, day, shard))

    def in_memory(self, days: range, shard: range) -> InMemory:
        """A copy of what is stored of a shard on these days."""
        return InMemory(
            {(day, shard): self.load(day, shard) for day in days if self.holds(day, shard)}
        )

    def read(self, table: str) -> Iterator[pa.Table]:
        """Each day's and shard's part of a table, if it has rows."""
        return (part for part in map(_read, self._paths(table)) if len(part))

    def visits(self) -> Iterator[tuple[pa.Table, pa.Table]]:
        """Each day's and shard's impressions and sessions, if anyone came."""
        for shown, ended in zip(self._paths("impressions"), self._paths("sessions"), strict=True):
            if len(sessions := _read(ended)):
                yield _read(shown), sessions

    @property
    def is_whole(self) -> bool:
        """Whether every day and shard is stored."""
        return all(self.holds(day + 1, shard) for day in range(self.days) for shard in self.shards)

    @property
    def has_top(self) -> bool:
        """Whether the offline lists are stored."""
        return _is_whole(self.folder / TOP)

    def columns(self, table: str) -> set[str]:
        """The columns that any shard has of a table; none if it has no rows."""
        files = (pa.ipc.open_file(path.reading()) for path in self._paths(table))
        return {name for file in files if file.num_record_batches for name in file.schema.names}

    def frame(self, table: str, agents: np.ndarray | None = None) -> pd.DataFrame:
        """A table with row numbers for users and items: of some agents, ascending, or by default of all."""
        if agents is None:
            parts = list(self.read(table))
        else:
            shards = [
                shard
                for shard in self.shards
                if np.diff(agents.searchsorted([shard.start, shard.stop]))[0]
            ]
            read = Replicate(self.folder, shards, self.days).read(table)
            parts = [part.filter(np.isin(part["agent_id"].to_numpy(), agents)) for part in read]
        return pa.concat_tables(
            parts or [empty_shard(table)], promote_options="default"
        ).to_pandas()

    def write_top(self, users: np.ndarray, items: np.ndarray) -> None:
        """Store each of these users' row of top items."""
        lists = pa.FixedShapeTensorArray.from_numpy_ndarray(items)
        _write(pa.table({"user": users, "items": lists}), self.folder / TOP)

    def top(self) -> tuple[np.ndarray, np.ndarray]:
        """The users who were scored offline, and their top items with train and valid left out."""
        table = _read(self.folder / TOP)
        return table["user"].to_numpy(), table["items"].combine_chunks().to_numpy_ndarray()

    def _path(self, table: str, day: int, shard: range) -> Place:
        return self.folder / f"{day}.{shard.start}-{shard.stop}.{table}.arrow"

    def _paths(self, table: str) -> Iterator[Place]:
        return (
            self._path(table, day + 1, shard) for day in range(self.days) for shard in self.shards
        )


def _read(path: Place) -> pa.Table:
    with path.reading() as file:
        return pa.ipc.open_file(file.read_buffer(), options=_UNTHREADED).read_all()


def _write(table: pa.Table, path: Place) -> None:
    with path.writing() as file:
        writer = pa.ipc.new_file(file, table.schema)
        writer.write_table(table)
        writer.close()  # only if all went well, since its footer marks the file as whole


def _is_whole(path: Place) -> bool:
    """Whether a file is there to its end, which a kill, a power cut or a careless copy can undo."""
    try:
        with path.reading() as file:
            return bool(pa.ipc.open_file(file))
    except (OSError, pa.ArrowInvalid):
        return False
