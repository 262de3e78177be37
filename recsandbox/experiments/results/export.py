"""Agents' feedback in the forms that trainers read."""

from collections.abc import Callable
from pathlib import Path

import pandas as pd

from recsandbox.data.split import Split
from recsandbox.experiments.results import export_trl
from recsandbox.experiments.results.result import Result
from recsandbox.experiments.results.writer import write_csv
from recsandbox.support.errors import ConfigError, suggest
from recsandbox.support.storage import replacing, write_text

Writer = Callable[[pd.DataFrame, Path], None]


def export(result: Result, form: str, recommender: str | None, out: Path | None) -> Path:
    """Write the feedback on one recommender, or on all, into a new folder."""
    if form not in (forms := [*FORMS, "trl"]):
        raise ConfigError(f"--format: '{form}' is unknown. {suggest(form, forms)}")
    if "impressions" not in result:
        raise ConfigError(
            f"No agent browsed in {result.folder}, so there is no feedback to export."
        )
    shown = result["impressions"].merge(result["items"][["item_id", "title"]], how="left")
    if recommender is not None:
        result.check_recommender(recommender)
        shown = shown[shown["recommender"] == recommender]
    out = out or result.folder / "exports" / form
    if any(out.glob("*")):
        raise ConfigError(f"{out} holds files already. Choose a new or empty --out.")
    if form == "trl":
        export_trl.write(result, shown, out)
    else:
        FORMS[form](shown, out)
    return out


def _csv(shown: pd.DataFrame, out: Path) -> None:
    write_csv(shown, out / "feedback.csv")


def _jsonl(shown: pd.DataFrame, out: Path) -> None:
    with replacing(out / "feedback.jsonl") as scratch:
        shown.to_json(scratch, orient="records", lines=True, force_ascii=False)


def _watched(shown: pd.DataFrame) -> pd.DataFrame:
    return shown[shown["watched"]].drop_duplicates(["user_id", "item_id"])


def _recbole(shown: pd.DataFrame, out: Path) -> None:
    rows = _watched(shown)[["user_id", "item_id", "rating"]].dropna(axis=1, how="all")
    header = [f"{column}:{'token' if column.endswith('_id') else 'float'}" for column in rows]
    # RecBole looks for a data set called NAME in NAME/NAME.inter.
    write_text(
        out / f"{out.resolve().name}.inter", rows.to_csv(sep="\t", index=False, header=header)
    )


def _lightgcn(shown: pd.DataFrame, out: Path) -> None:
    rows = _watched(shown)[["user_id", "item_id"]].astype("str")
    if rows.stack().str.contains(r"\s").any():
        raise ConfigError("Some ids hold spaces, which train.txt cannot. Use --format csv.")
    lists = rows.groupby("user_id", sort=False)["item_id"].agg(" ".join)
    write_text(out / "train.txt", "".join(f"{user} {items}\n" for user, items in lists.items()))


FORMS: dict[str, Writer] = {
    "csv": _csv,
    "jsonl": _jsonl,
    "recbole": _recbole,
    "lightgcn": _lightgcn,
}


def export_parts(split: Split, folder: Path) -> None:
    """Write each part's events into a new or empty folder."""
    if folder.exists() and any(folder.iterdir()):
        raise ConfigError(f"{folder} holds other files. Choose a new or empty --out.")
    for name, part in (("train", split.train), ("valid", split.valid), ("test", split.test)):
        with replacing(folder / f"{name}.parquet") as scratch:
            part.events.to_parquet(scratch, index=False)
