"""Writing a run's tables: in the user's own ids, whole or not at all."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from recsandbox.data.log import Log
from recsandbox.environments.recorder import ENDINGS
from recsandbox.experiments.results.trial import STORED, Trial
from recsandbox.support.storage import replacing


def publish_trials(trials: Sequence[Trial], folder: Path) -> None:
    for name in STORED:
        _publish(name, trials, folder / f"{name}.parquet")
    if trials:
        items = pd.concat(split.train.catalogue.table for split in {t.split: None for t in trials})
        with replacing(folder / "items.parquet") as scratch:
            items[["item_id", "title", "genres"]].drop_duplicates("item_id").to_parquet(
                scratch, index=False
            )


def metrics_table(trials: Sequence[Trial]) -> pd.DataFrame:
    rows = [
        {"recommender": trial.recommender, "condition": trial.setting, "metric": name}
        | estimate.row()
        for trial in trials
        for name, estimate in trial.metrics.items()
    ]
    return pd.DataFrame(
        rows, columns=["recommender", "condition", "metric", "value", "low", "high"]
    )


def unlisted_table(unlisted: Mapping[str, np.ndarray], log: Log) -> pd.DataFrame:
    return pd.concat(
        pd.DataFrame({"recommender": name, "user_id": log.user_ids[users]})
        for name, users in unlisted.items()
    )


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    text = table.select_dtypes(["object", "string"])
    safe = text.replace(r"^(?=[=+\-@\t\r])", "'", regex=True)
    with replacing(path) as scratch:
        table.assign(**safe).to_csv(scratch, index=False, float_format="%.10g")


def _publish(name: str, trials: Sequence[Trial], path: Path) -> None:
    """Stream the shards into one file, so that memory does not grow with the run."""
    firsts = (next(r.read(name), None) for trial in trials for r in trial.replicates[:1])
    samples = [_labelled(p[:0], t, 1) for p, t in zip(firsts, trials, strict=True) if p is not None]
    if not samples:
        return
    schema = pa.unify_schemas([sample.schema for sample in samples], promote_options="permissive")
    labels = [field.name for field in schema if pa.types.is_dictionary(field.type)]
    # Without Arrow's own schema in the file, readers get the labels back as plain text.
    options = {"use_dictionary": labels, "store_schema": False, "write_statistics": False}
    with replacing(path) as scratch, parquet.ParquetWriter(scratch, schema, **options) as writer:
        for trial in trials:
            for seed, replicate in enumerate(trial.replicates, start=1):
                for part in replicate.read(name):
                    writer.write_table(_widened(_labelled(part, trial, seed), schema))


def _labelled(part: pa.Table, trial: Trial, seed: int) -> pa.Table:
    log, zeros = trial.split.train, np.zeros(len(part), np.int8)
    columns = {
        "recommender": pa.DictionaryArray.from_arrays(zeros, [trial.recommender]),
        "condition": pa.DictionaryArray.from_arrays(zeros, [trial.setting]),
    }
    for name, column in zip(part.column_names, part.columns, strict=True):
        if name in ("user", "item"):
            ids = log.user_ids if name == "user" else log.item_ids
            columns[f"{name}_id"] = pa.array(ids).take(column)
        elif name == "ended":
            columns[name] = pa.DictionaryArray.from_arrays(column.combine_chunks(), list(ENDINGS))
        else:
            columns[name] = column
    return pa.table(columns | {"training_seed": zeros + np.int8(seed)})


def _widened(part: pa.Table, schema: pa.Schema) -> pa.Table:
    if part.schema == schema:
        return part
    return pa.concat_tables([schema.empty_table(), part], promote_options="permissive").cast(schema)
