"""Logs with a row for each slate, as MIND and EB-NeRD have, turned into a row for each impression."""

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute

from recsandbox.data.readers import column_types, parsing
from recsandbox.data.readers.columns import SLATE_NAMES, plain
from recsandbox.support.errors import DataError

SHUFFLED = ("impressions", "articleidsinview")
"""MIND and EB-NeRD publish their slates in random order, so the order is no position."""
_MARKED = r"(\S+-[01])( \S+-[01])+"


def are_slates(table: pd.DataFrame) -> bool:
    """Whether a log's item column holds lists of ids."""
    cells = table["item_id"].dropna().head(100)
    if _hold_lists(cells):
        return True
    text, name = parsing.as_text(cells), plain(table.attrs["read_from"]["item_id"])
    clicked = column_types.sample(table["watched"]) if "watched" in table else None
    clicks_are_ids = clicked is not None and not (
        column_types.is_flag(clicked)
        or column_types.is_count(clicked)
        or column_types.is_time(clicked)
    )
    several = text.str.contains(r"[ ,;|]").any() and (clicks_are_ids or name in SLATE_NAMES.split())
    return bool(several or text.str.fullmatch(rf"(\[[^\]]*,.*\]|{_MARKED})").any())


def impressions(table: pd.DataFrame) -> pd.DataFrame:
    """A row for each shown id. The clicked ids are in `watched`, or marked as in `N123-1`."""
    shown, name = _listed(table["item_id"]), table.attrs["name"]
    if "watched" in table:
        clicked = _listed(table["watched"])
        codes, names = pd.factorize(pd.concat([shown, clicked]))
        places = np.r_[shown.index, clicked.index] * len(names) + codes
        among_clicked = np.isin(places[: len(shown)], places[len(shown) :])
        is_mask = clicked.index.equals(shown.index) and column_types.is_flag(clicked.str.lower())
        watched = parsing.as_flags(clicked, name) == 1 if is_mask else among_clicked
    else:
        watched, marked = shown.str.endswith("-1").to_numpy(), shown.str.contains("-[01]$").all()
        watched, shown = watched & marked, shown.str[:-2]
    if not watched.any():
        raise DataError(
            f"{name} lists the items of each slate, but none of them as clicked. Give a column "
            "of clicked ids, spelled as the shown ones are, in data.columns.watched."
        )
    rows = table.drop(columns=["history", "item_id", "watched"], errors="ignore").loc[shown.index]
    rows = rows.assign(item_id=shown.array, watched=watched)
    if "session_id" not in table:
        rows["session_id"] = shown.index
    if plain(table.attrs["read_from"]["item_id"]) not in SHUFFLED:
        rows["position"] = shown.groupby(level=0).cumcount().to_numpy() + 1
    rows.attrs = table.attrs | {"unused": [c for c in table.attrs["unused"] if c != "history"]}
    return rows.reset_index(drop=True)


def history(table: pd.DataFrame) -> pd.DataFrame:
    """The earlier clicks that MIND lists beside each slate, a row for each."""
    users = table.drop_duplicates("user_id")
    items = _listed(users["history"])
    rows = pd.DataFrame(
        {"user_id": users["user_id"].loc[items.index].array, "item_id": items.array}
    )
    read_from = {"user_id": "user_id", "item_id": "history"}
    rows.attrs = table.attrs | {"read_from": read_from, "unused": []}
    return rows


def _hold_lists(cells: pd.Series) -> bool:
    return any(isinstance(cell, list | np.ndarray) for cell in cells.dropna().head(100))


def _listed(cells: pd.Series) -> pd.Series:
    """Every id of every list as text, under its row's index."""
    if _hold_lists(cells):
        lists = pa.array(cells, from_pandas=True)
    elif (text := parsing.as_text(cells)).str.match(r"\[\s*['\"]").any():
        lists = pa.array(text.str.findall(r"""'[^']*'|"[^"]*\""""))
    else:
        lists = compute.utf8_split_whitespace(
            pa.array(text.str.replace(r"[\[\],;|]", " ", regex=True))
        )
    rows = cells.index[compute.list_parent_indices(lists).to_numpy()]
    ids = parsing.as_text(compute.list_flatten(lists).to_pandas()).set_axis(rows)
    return ids[ids != ""].str.strip("'\"").str.removesuffix(".0")
