"""One recommender under one condition, and its stored results."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from math import ceil
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import feather

from recsandbox.agents.brains import brain_class
from recsandbox.agents.response.model import ResponseModel
from recsandbox.data.log import Log
from recsandbox.data.split import Split
from recsandbox.experiments.config.schema import Config
from recsandbox.experiments.evaluation import metrics
from recsandbox.experiments.evaluation.estimates import Estimate, pooled
from recsandbox.experiments.evaluation.model_error import model_errors
from recsandbox.experiments.results.schema import PARQUET, empty_shard
from recsandbox.support.storage import replacing

SAMPLED_AGENTS, SAMPLED_IMPRESSIONS = 8000, 200_000


@dataclass(eq=False)
class Replicate:
    """The results under one training seed: a few files for each shard, holding row numbers."""

    folder: Path
    shards: list[range]
    held_out: "Replicate | None" = None
    """The same recommender, answered by what the users really did."""

    def path(self, table: str, shard: range | None = None) -> Path:
        """The file of a table, for one shard or for all agents."""
        span = "" if shard is None else f"{shard.start}-{shard.stop}."
        return self.folder / f"{span}{table}.arrow"

    def write(self, name: str, table: pa.Table, shard: range | None = None) -> None:
        """Write one file, whole or not at all."""
        with replacing(self.path(name, shard)) as scratch:
            feather.write_feather(table, scratch, compression="uncompressed")

    def store(self, shard: range, tables: dict[str, pa.Table]) -> None:
        """Write a shard's tables."""
        for name in tables:
            self.write(name, tables[name], shard)

    def read(self, table: str) -> Iterator[pa.Table]:
        """Each shard's part of a table, if it has rows."""
        stored = (feather.read_table(self.path(table, shard)) for shard in self.shards)
        return (part for part in stored if len(part))

    @property
    def is_whole(self) -> bool:
        """Whether every shard is stored."""
        return all(map(self.holds, self.shards))

    def holds(self, shard: range) -> bool:
        """Whether all of a shard's tables are stored."""
        return all(self.has(table, shard) for table in PARQUET)

    def columns(self, table: str) -> set[str]:
        """The columns that any shard has of a table; none if it has no rows."""
        files = (pa.ipc.open_file(pa.memory_map(str(self.path(table, s)))) for s in self.shards)
        return {name for file in files if file.num_record_batches for name in file.schema.names}

    def has(self, table: str, shard: range | None = None) -> bool:
        """Whether a file is there to its end, which a power cut or a careless copy can undo."""
        try:
            with pa.OSFile(str(self.path(table, shard))) as file:
                return bool(pa.ipc.open_file(file))
        except (OSError, pa.ArrowInvalid):
            return False

    def frame(self, table: str, agents: range | None = None) -> pd.DataFrame:
        """A table with row numbers for users and items: of some agents, or by default of all."""
        if agents is None:
            parts = list(self.read(table))
        else:
            shards = [shard for shard in self.shards if shard.start < agents.stop]
            read = Replicate(self.folder, shards).read(table)
            parts = [part.filter(_among(part["agent_id"].to_numpy(), agents)) for part in read]
        return pa.concat_tables(
            parts or [empty_shard(table)], promote_options="default"
        ).to_pandas()

    def write_top(self, users: np.ndarray, items: np.ndarray) -> None:
        """Store each of these users' row of top items."""
        self.write(
            "top",
            pa.table({"user": users, "items": pa.FixedShapeTensorArray.from_numpy_ndarray(items)}),
        )

    def top(self) -> tuple[np.ndarray, np.ndarray]:
        """The users who were scored offline, and their top items with train and valid left out."""
        table = feather.read_table(self.path("top"))
        return table["user"].to_numpy(), table["items"].combine_chunks().to_numpy_ndarray()


@dataclass(eq=False)
class Trial:
    """One `recommender` under one `condition`, with its results under each training seed."""

    recommender: str
    condition: str
    split: Split
    config: Config
    replicates: list[Replicate]
    cell: str = ""
    seeded: bool = False
    """Whether its results depend on a training seed."""
    method: str = ""
    """A key of all that the recommender is, apart from its name and its seed."""
    sees_only_train: bool = False
    """Whether the recommender is certain not to have seen held-out rows."""
    responses: ResponseModel | None = None
    """The model of responses to what is shown, if the log can teach one."""

    @property
    def future(self) -> Log:
        """What the users did that the agents do not know."""
        return self.split.future(self.config.agents.knows)

    @property
    def setting(self) -> str:
        """What the tables call its condition: in a sweep, the cell comes first."""
        return (
            "; ".join(filter(None, [self.cell, self.condition * (self.condition != "origin")]))
            or "origin"
        )

    def frame(self, table: str) -> pd.DataFrame:
        """`impressions`, `pages` or `sessions` under all training seeds, with row numbers."""
        return pd.concat([each.frame(table) for each in self.replicates], ignore_index=True)

    def sample(self) -> pd.DataFrame:
        """The examined impressions of some thousands of agents, spread over all users and seeds."""
        count = self.replicates[0].shards[-1].stop
        agents = range(0, count, ceil(count / SAMPLED_AGENTS))
        shown = pd.concat(
            [each.frame("impressions", agents) for each in self.replicates], ignore_index=True
        )
        return shown[shown["examined"]]

    @cached_property
    def metrics(self) -> dict[str, Estimate]:
        """Each metric's `Estimate` by name, with `value`, `low` and `high`."""
        return pooled([self._measure(replicate) for replicate in self.replicates])

    def _measure(self, replicate: Replicate) -> dict[str, Estimate]:
        sessions, size = replicate.frame("sessions"), self.split.train.shape[0]
        found = {
            name: Estimate.of(values.to_numpy(), sessions["user"].to_numpy(), size)
            for name, values in metrics.simulated(sessions, self.split.scale is not None).items()
        }
        for name, errors in self._model_errors(replicate, sessions).items():
            found[name].model = errors
        if replicate.path("top").exists():
            users, top = replicate.top()
            for name, values in metrics.offline(users, top, self.split.test).items():
                found[name] = Estimate.of(values, users, size)
        return found

    def _model_errors(self, replicate: Replicate, sessions: pd.DataFrame) -> dict[str, np.ndarray]:
        if not (self.responses and brain_class(self.config.agents.brain).is_fitted):
            return {}
        scale, count = self.split.scale, replicate.shards[-1].stop
        agents = range(0, count, max(ceil(sessions["shown"].sum() / SAMPLED_IMPRESSIONS), 1))
        shown = replicate.frame("impressions", agents)
        sessions = sessions[_among(sessions["agent_id"].to_numpy(), agents)]
        return model_errors(
            self.responses, shown[shown["examined"]], sessions, metrics.simulated(sessions, scale is not None),
            self.config.session.page_size, scale.liked_above if scale else np.inf,
        )  # fmt: skip


def _among(ids: np.ndarray, agents: range) -> np.ndarray:
    return (ids < agents.stop) & (ids % agents.step == 0)
