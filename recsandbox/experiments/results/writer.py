"""Writing a run's tables: in the user's own ids, whole or not at all."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from recsandbox.data.log import Log
from recsandbox.data.readers import parsing
from recsandbox.data.text_columns import TEXT
from recsandbox.environments.recorder import ENDINGS
from recsandbox.experiments.results import schema
from recsandbox.experiments.results.trial import Trial
from recsandbox.support.storage import replacing


def publish_trials(trials: Sequence[Trial], folder: Path) -> None:
    """Write the trials' Parquet tables into `folder`."""
    with ThreadPoolExecutor() as pool:
        largest, *others = schema.PARQUET
        tasks = [pool.submit(_publish, name, trials, folder) for name in others]
        _publish(largest, trials, folder)  # here, where Ctrl-C reaches it
        for task in tasks:
            task.result()
    if trials:
        items = pd.concat(map(items_table, {trial.split: trial for trial in trials}.values()))
        mixed = {
            name: TEXT for name in items if items[name].dtype == object
        }  # a sweep's logs may differ
        with replacing(folder / "items.parquet") as scratch:
            items.astype(mixed).drop_duplicates("item_id").to_parquet(scratch, index=False)


def items_table(trial: Trial) -> pd.DataFrame:
    """A trial's items as items.parquet holds them, with the item table's other columns as numbers or text."""
    table = trial.split.train.catalogue.table.drop(columns="description").rename(columns=str)
    for name in table.columns[3:]:
        cells = parsing.as_typed(parsing.as_text(table[name]))
        table[name] = cells if pd.api.types.is_numeric_dtype(cells) else cells.astype(TEXT)
    values = trial.split.knowledge(trial.config.agents.knows).values
    return table if values is None else table.assign(value=values)


def metrics_table(trials: Sequence[Trial]) -> pd.DataFrame:
    """The trials' metrics, as metrics.csv holds them."""
    rows = [
        {"recommender": trial.recommender, "condition": trial.setting, "metric": name}
        | estimate.row()
        for trial in trials
        for name, estimate in trial.metrics.items()
    ]
    return pd.DataFrame(rows, columns=schema.METRICS)


def days_table(trials: Sequence[Trial]) -> pd.DataFrame:
    """The outcomes of each day of the trials' timelines, as days.csv holds them."""
    rows = [
        {"recommender": trial.recommender, "condition": trial.setting, "day": day, "metric": name}
        | row
        for trial in trials
        for day, found in enumerate(trial.days, 1)
        for name, row in found.items()
    ]
    return pd.DataFrame(rows, columns=schema.DAYS)


def unlisted_table(unlisted: Mapping[str, np.ndarray], log: Log) -> pd.DataFrame:
    """The users that each rankings file misses, by their own ids."""
    return pd.concat(
        pd.DataFrame({"recommender": name, "user_id": log.user_ids[users]})
        for name, users in unlisted.items()
    )


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Write a table. Text that starts like a formula gets an apostrophe, so that no spreadsheet runs it."""
    text = table.select_dtypes(["object", "string"])
    safe = text.replace(r"^(?=[=+\-@\t\r])", "'", regex=True)
    with replacing(path) as scratch:
        table.assign(**safe).to_csv(scratch, index=False, float_format="%.10g")


def _publish(name: str, trials: Sequence[Trial], folder: Path) -> None:
    """Stream the shards into one file, so that memory does not grow with the run."""
    parts = [(t, seed, r) for t in trials for seed, r in enumerate(t.replicates, start=1)]
    stored = {column for _, _, replicate in parts for column in replicate.columns(name)}
    if not stored:
        return
    stored |= {"recommender", "condition", "training_seed"}
    kinds = {c: kind for c, kind in schema.PARQUET[name].items() if schema.ROWS.get(c, c) in stored}
    for column in kinds.keys() & schema.ROWS:
        own = {_ids(trial, column).type for trial in trials}
        kinds[column] = own.pop() if len(own) == 1 else pa.string()  # a sweep's logs may differ
    labels = [column for column, kind in kinds.items() if kind == schema.LABEL]
    # Without Arrow's own schema in the file, readers get the labels back as plain text.
    options = {"use_dictionary": labels, "store_schema": False, "write_statistics": False}
    with (
        replacing(folder / f"{name}.parquet") as scratch,
        parquet.ParquetWriter(scratch, pa.schema(kinds), **options) as file,
    ):
        for trial, seed, replicate in parts:
            for part in replicate.read(name):
                file.write_table(
                    pa.table({c: _column(c, k, part, trial, seed) for c, k in kinds.items()})
                )


def _ids(trial: Trial, column: str) -> pa.Array:
    log = trial.split.train
    return pa.array(log.user_ids if column == "user_id" else log.item_ids)


def _column(name: str, kind: pa.DataType, part: pa.Table, trial: Trial, seed: int) -> pa.Array:
    labels = {"recommender": trial.recommender, "condition": trial.setting}
    if name in labels:
        return pa.DictionaryArray.from_arrays(np.zeros(len(part), np.int8), [labels[name]])
    if name == "ended":
        return pa.DictionaryArray.from_arrays(part[name].combine_chunks(), list(ENDINGS))
    if name == "training_seed":
        return pa.array(np.full(len(part), seed, np.int8))
    if name in schema.ROWS:
        return _ids(trial, name).take(part[schema.ROWS[name]]).cast(kind)
    return part[name].cast(kind) if name in part.column_names else pa.nulls(len(part), kind)
