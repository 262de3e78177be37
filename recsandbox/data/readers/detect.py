"""Recognising a data set's files by their names, and reading each as a table."""

import re
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from recsandbox.data.readers import coat
from recsandbox.data.readers.tabular import File, Layout, read_table, read_text
from recsandbox.support.errors import DataError

PARTS = ("train", "valid", "test")
_TABLE = r"\.(csv|tsv|txt|dat|parquet|pq|jsonl?|ndjson|inter|item|data)(\.(gz|bz2|zst))?"
_PART_NAMES = {"train": "train", "valid": "(valid|validation|val|dev)", "test": "test"}
_LOG_NAMES = (rf"(ratings?|interactions){_TABLE}", r"u\.data", r".*\.inter")
_ITEM_NAMES = (
    rf"(items|movies|movie_detail|products|meta_.*){_TABLE}",
    r".*\.item",
)
_HEADERLESS = {
    "ratings.dat": ["user_id", "item_id", "rating", "timestamp"],
    "u.data": ["user_id", "item_id", "rating", "timestamp"],
    "movies.dat": ["item_id", "title", "genres"],
}
_ML_100K_GENRES = (
    "unknown Action Adventure Animation Children's Comedy Crime Documentary Drama Fantasy "
    "Film-Noir Horror Musical Mystery Romance Sci-Fi Thriller War Western"
)


@dataclass
class RawTables:
    """A data set as it was read: one log or its ready-made parts, and perhaps an item table."""

    logs: dict[str, pd.DataFrame]
    items: pd.DataFrame | None
    test_is_random: bool = False


def read_tables(
    source: Path | pd.DataFrame, items: Path | pd.DataFrame | None, columns: Mapping[str, str]
) -> RawTables:
    """Find and read a data set's tables. `columns` holds the user's own names for ours."""
    if isinstance(source, Path) and coat.is_coat(source):
        return RawTables(*coat.read_coat(source), test_is_random=True)
    logs, found = ({"all": source}, None) if isinstance(source, pd.DataFrame) else _locate(source)
    item_source = found if items is None else items
    return RawTables(
        {part: _read_log(file, columns) for part, file in logs.items()},
        None if item_source is None else _read_items(item_source, columns),
    )


def _locate(path: Path) -> tuple[dict[str, File], File | None]:
    if path.is_file() and path.suffix.lower() != ".zip":
        # These formats name the item file after the log, so a neighbour is known to belong.
        siblings = {"ratings.dat": "movies.dat", "ratings.csv": "movies.csv", "u.data": "u.item"}
        sibling = path.with_name(siblings.get(path.name, f"{path.stem}.item"))
        return {"all": path}, sibling if sibling.is_file() else None
    files = _list(path)
    items = _first(files, _ITEM_NAMES)
    parts = {
        part: file
        for part, name in _PART_NAMES.items()
        if (file := _first(files, (rf"(.*\.)?{name}{_TABLE}",)))
    }
    if "train" in parts and "test" in parts:
        return parts, items
    if log := _first(files, _LOG_NAMES):
        return {"all": log}, items
    if parts:
        absent = "test" if "train" in parts else "train"
        raise DataError(f"{path} looks already split but has no {absent}.csv. Add that file.")
    tables = [f for f in files if f is not items and re.search(f"{_TABLE}$", f.name.lower())]
    tables = [file for file in tables if not file.name.lower().startswith("readme")]
    if len(tables) != 1:
        names = ", ".join(file.name for file in tables[:8]) or "no table"
        raise DataError(f"Cannot tell which file in {path} is the log ({names}). Point at it.")
    return {"all": tables[0]}, items


def _list(path: Path) -> list[File]:
    """The files of a folder or zip, or of the one folder that it wraps."""
    try:
        folder: File = path if path.is_dir() else zipfile.Path(path)
    except zipfile.BadZipFile:
        raise DataError(f"{path} is not a whole zip file. Download it again.") from None
    while True:
        entries: list[File] = [e for e in folder.iterdir() if not e.name.startswith((".", "__"))]
        if len(entries) != 1 or not entries[0].is_dir():
            return sorted((e for e in entries if e.is_file()), key=lambda entry: entry.name)
        folder = entries[0]


def _first(files: list[File], patterns: tuple[str, ...]) -> File | None:
    matches = (file for name in patterns for file in files if re.fullmatch(name, file.name.lower()))
    return next(matches, None)


def _read_log(source: File | pd.DataFrame, columns: Mapping[str, str]) -> pd.DataFrame:
    layout = Layout(("user_id", "item_id"), ("rating", "timestamp"), columns)
    if isinstance(source, pd.DataFrame):
        return _typed(read_table(source, layout), typed=True)
    if re.fullmatch(rf"({'|'.join(_PART_NAMES.values())})\.txt", source.name.lower()):
        text = read_text(source)
        if re.fullmatch(r"[\d\s]*", text):
            return _item_lists(text, source.name)
    table = read_table(source, layout, _HEADERLESS.get(source.name.lower()))
    return _typed(table, typed=bool(re.search(r"\.(parquet|pq|json|ndjson)", source.name.lower())))


def _typed(table: pd.DataFrame, typed: bool) -> pd.DataFrame:
    """Note the id columns that a typed source holds as text: "7" there is not the number 7."""
    numeric = table.select_dtypes("number").columns
    table.attrs["text_ids"] = [c for c in ("user_id", "item_id") if typed and c not in numeric]
    return table


def _item_lists(text: str, name: str) -> pd.DataFrame:
    """LightGCN's form: a user and then all of their items on each line."""
    lines = [line.split() for line in text.splitlines()]
    pairs = [(ids[0], item) for ids in lines for item in ids[1:]]
    table = pd.DataFrame(pairs, columns=["user_id", "item_id"], dtype="str")
    table.attrs = {"name": name, "read_from": {"user_id": "first number", "item_id": "the rest"}}
    return _typed(table, typed=False)


def _read_items(source: File | pd.DataFrame, columns: Mapping[str, str]) -> pd.DataFrame:
    layout = Layout(("item_id",), ("title", "genres", "description", "year"), columns)
    name = "" if isinstance(source, pd.DataFrame) else source.name.lower()
    if name == "u.item":
        genres = _ML_100K_GENRES.split()
        table = read_table(source, layout, ["item_id", "title", "date", "video", "url", *genres])
        flags = table[genres[1:]].to_numpy() == "1"
        listed = ["|".join(pd.Index(genres[1:])[row]) for row in flags]
        return table[["item_id", "title"]].assign(genres=listed)
    table = read_table(source, layout, _HEADERLESS.get(name))
    if "genres" in table and table.attrs["read_from"]["genres"].endswith(":token_seq"):
        cells = table["genres"].fillna("")
        table["genres"] = cells if cells.str.contains(",").any() else cells.str.replace(" ", "|")
    return table
