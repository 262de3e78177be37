"""Coat (Schnabel et al. 2016): ratings of self-selected coats, and of randomly assigned ones."""

import io
from pathlib import Path

import numpy as np
import pandas as pd

from recsandbox.data.readers.columns import Layout
from recsandbox.data.readers.tabular import read_table, read_text
from recsandbox.data.text_columns import TEXT
from recsandbox.support.errors import DataError


def is_coat(path: Path) -> bool:
    """Whether a path is Coat's folder."""
    return (path / "train.ascii").is_file() and (path / "test.ascii").is_file()


def read_coat(folder: Path) -> tuple[dict[str, pd.DataFrame], pd.DataFrame | None]:
    """Its train and test tables, and its item table if it has one."""
    logs = {}
    for part in ("train", "test"):
        ratings = _matrix(folder / f"{part}.ascii")
        users, items = np.nonzero(ratings)
        rows = pd.DataFrame({"user_id": users, "item_id": items, "rating": ratings[users, items]})
        logs[part] = read_table(rows, Layout(("user_id", "item_id", "rating")))
        logs[part].attrs |= {"name": f"{part}.ascii", "text_ids": []}
    features = folder / "user_item_features"
    if not (features / "item_features_map.txt").is_file():
        return logs, None
    names = pd.Index(read_text(features / "item_features_map.txt").split())
    genres = ["|".join(names[flags > 0]) for flags in _matrix(features / "item_features.ascii")]
    table = pd.DataFrame({"item_id": range(len(genres)), "genres": genres})
    described = read_table(
        table.assign(title="Coat " + table["item_id"].astype(TEXT)),
        Layout(("item_id",), ("title", "genres")),
    )
    described.attrs["name"] = "item_features.ascii"
    return logs, described


def _matrix(file: Path) -> np.ndarray:
    try:
        return np.loadtxt(io.StringIO(read_text(file)), ndmin=2)
    except ValueError:
        raise DataError(
            f"{file.name} is not a matrix of numbers. Use the file as it was published."
        ) from None
