"""From tables to logs over one catalogue, with a note for everything that is dropped."""

import numpy as np
import pandas as pd

from recsandbox.data.catalogue import Catalogue
from recsandbox.data.log import Log
from recsandbox.data.readers import parsing
from recsandbox.data.readers.detect import RawTables
from recsandbox.support.errors import DataError


def build_logs(
    tables: RawTables, noun: str | None, date_format: str | None, notes: list[str]
) -> dict[str, Log]:
    """One log for each table. Users are those of the first; items are those of any."""
    parts = {part: _with_ids(table, notes) for part, table in tables.logs.items()}
    first = next(iter(parts.values()))
    if first.empty:
        raise DataError(f"{first.attrs['name']} has no row with both a user and an item.")
    items = None if tables.items is None else _with_ids(tables.items, notes)
    listed = [] if items is None else [items["item_id"]]
    cells = pd.concat([*(table["item_id"] for table in parts.values()), *listed])
    item_rows, item_ids = parsing.encode_ids(cells, "item_id" in first.attrs["text_ids"])
    first_users, user_ids = parsing.encode_ids(
        first["user_id"], "user_id" in first.attrs["text_ids"]
    )
    catalogue = Catalogue(_describe(item_ids, items, notes), noun or _noun(tables))
    if items is not None and not np.isin(item_rows[-len(items) :], item_rows[: len(first)]).any():
        raise DataError(
            f"No id in {items.attrs['name']} appears in {first.attrs['name']}, which has ids such "
            f"as '{first['item_id'].iloc[0]}'. Spell the ids alike, or fix data.columns.item_id."
        )
    logs, start = {}, 0
    for part, table in parts.items():
        users = first_users if table is first else parsing.find_ids(table["user_id"], user_ids)
        rating, time = _measures(table, date_format)
        rows = item_rows[start : start + len(table)]
        log = Log(user_ids, catalogue, users.astype(np.int32), rows, rating, time)
        logs[part] = _tidy(log, table.attrs["name"], notes)
        start += len(table)
    return logs


def drop(log: Log, unwanted: np.ndarray, why: str, notes: list[str]) -> Log:
    """The log without its `unwanted` rows. A line on how many and `why` is added to `notes`."""
    if not unwanted.any():
        return log
    notes.append(f"Dropped {unwanted.sum():,} rows {why}.")
    return log.take(~unwanted)


def _with_ids(table: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    name, read_from = table.attrs["name"], table.attrs["read_from"]
    sources = ", ".join(
        ours if ours == theirs else f"{ours} from '{theirs}'" for ours, theirs in read_from.items()
    )
    ids = {column: parsing.as_ids(table[column]) for column in read_from if column.endswith("_id")}
    blank = np.array([cells == "" for cells in ids.values()])
    repeated_header = np.array([ids[column] == read_from[column] for column in ids]).all(axis=0)
    kept = table.assign(**ids)[~blank.any(axis=0) & ~repeated_header]
    notes.append(f"Read {len(kept):,} rows from {name}: {sources}.")
    if half_blank := (blank.any(axis=0) & ~blank.all(axis=0)).sum():
        notes.append(f"Dropped {half_blank:,} rows of {name} that lack a user or an item.")
    return kept


def _measures(table: pd.DataFrame, date_format: str | None) -> tuple[np.ndarray, np.ndarray]:
    name = table.attrs["name"]
    rating = time = np.full(len(table), np.nan)
    if "rating" in table:
        rating = parsing.as_numbers(table["rating"], f"{name}, rating column")
    if "timestamp" in table:
        time = parsing.as_times(table["timestamp"], f"{name}, time column", date_format)
    return rating, time


def _tidy(log: Log, name: str, notes: list[str]) -> Log:
    """Sort by user and item, and keep the latest row of a repeated pair."""
    log = drop(log, log.user < 0, f"of {name} whose user has no train row", notes)
    undated = np.isnan(log.time)
    if undated.any() and not undated.all():
        notes.append(f"{undated.sum():,} rows of {name} have no time, and count as the earliest.")
        log.time = np.where(undated, np.nanmin(log.time), log.time)
    pairs = log.user.astype(np.int64) * log.shape[1] + log.item
    order = np.argsort(pairs)
    superseded = np.diff(pairs[order], append=-1) == 0
    if superseded.any():
        order = np.lexsort((np.nan_to_num(log.rating, nan=-np.inf), log.time, pairs))
    why = f"of {name} that repeat a user and an item; the latest stands"
    return drop(log.take(order), superseded, why, notes)


def _describe(ids: pd.Index, items: pd.DataFrame | None, notes: list[str]) -> pd.DataFrame:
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
        column: parsing.as_text(table[column].map(_joiner(mark))) if column in table else ""
        for column, mark in (("title", " "), ("genres", "|"), ("description", " "))
    }
    table = table.assign(item_id=ids, **text)
    table["title"] = table["title"].mask(table["title"] == "", table["item_id"].astype("str"))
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


def _joiner(mark: str) -> object:
    """JSON and Parquet hold genres and descriptions as lists."""
    return lambda cell: mark.join(map(str, cell)) if isinstance(cell, list | np.ndarray) else cell


def _noun(tables: RawTables) -> str:
    read = [table for table in (*tables.logs.values(), tables.items) if table is not None]
    words = " ".join(str(table.attrs) for table in read).lower()
    if any(sign in words for sign in ("movie", "ratings.dat", "u.data")):
        return "movie"
    return "product" if "asin" in words or "product" in words else "item"
