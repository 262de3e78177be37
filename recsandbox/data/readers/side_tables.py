"""The tables that describe items and users, lined up with the log's ids."""

from functools import partial

import numpy as np
import pandas as pd

from recsandbox.data.readers import parsing
from recsandbox.data.text_columns import TEXT
from recsandbox.support.errors import DataError


def describe_items(ids: pd.Index, items: pd.DataFrame | None, notes: list[str]) -> pd.DataFrame:
    """The catalogue's table: a row for each id, with what the item table says of it."""
    table = pd.DataFrame(index=range(len(ids)))
    if items is not None:
        unique = items.drop_duplicates("item_id")
        if repeats := len(items) - len(unique):
            notes.append(f"Dropped {repeats:,} repeated items of {items.attrs['name']}.")
        if absent := len(ids) - len(unique):
            notes.append(
                f"{absent:,} items are not in {items.attrs['name']}; their id is their title."
            )
        table = unique.set_axis(parsing.find_ids(unique["item_id"], ids)).reindex(table.index)
    text = {
        column: parsing.as_text(table[column].map(partial(_joined, mark)))
        if column in table
        else ""
        for column, mark in (("title", " "), ("genres", "|"), ("description", " "))
    }
    table = table.assign(item_id=ids, **text)
    table["title"] = table["title"].mask(table["title"] == "", table["item_id"].astype(TEXT))
    genres = table["genres"].replace("(no genres listed)", "")
    if not genres.str.contains("|", regex=False).any():
        genres = genres.str.replace(r"[,;]", "|", regex=True)
    table["genres"] = genres.str.replace(r"^\[['\"]?|['\"]?\]$", "", regex=True).str.replace(
        r"(['\"]\s*\|\s*['\"])|\s*\|\s*", "|", regex=True
    )
    # "action" and "Action" are one genre, under its commonest spelling.
    listed = table["genres"].str.split("|")
    usual = {name.casefold(): name for name in listed.explode().value_counts().index[::-1]}
    table["genres"] = listed.map(lambda names: "|".join(usual[name.casefold()] for name in names))
    leading = ["item_id", *text]
    table.attrs = {}
    return table[leading + [column for column in table if column not in leading and column != ""]]


def _joined(mark: str, cell: object) -> object:
    """JSON and Parquet hold genres and descriptions as lists, and Amazon's are lists of lists."""
    if not isinstance(cell, list | np.ndarray):
        return cell
    return mark.join(str(_joined(mark, inner)) for inner in cell)


def describe_users(ids: pd.Index, users: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """A row for each of the log's users, with the user table's other columns."""
    name, rows = users.attrs["name"], parsing.find_ids(users["user_id"], ids)
    if not (rows >= 0).any():
        raise DataError(
            f"No id in {name} appears in the log, which has users such as '{ids[0]}'. Spell the ids alike."
        )
    table = users.drop(columns="user_id").set_axis(rows)[rows >= 0]
    table = table[~table.index.duplicated()]
    table = pd.DataFrame({column: parsing.as_typed(table[column]) for column in table}, table.index)
    notes.append(
        f"{name} describes {len(table):,} of the {len(ids):,} users by {', '.join(map(str, table))}."
    )
    table = table.reindex(range(len(ids))).set_axis(ids.rename("user_id"))
    table.attrs = {}
    return table
