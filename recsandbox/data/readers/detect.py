"""Recognising the format of a data set's files, and reading each as a table with our column names."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from recsandbox.data.readers import coat, roles, slates
from recsandbox.data.readers.columns import Layout, Name
from recsandbox.data.readers.files import locate
from recsandbox.data.readers.tabular import File, read_table, read_text
from recsandbox.data.text_columns import TEXT

Source: TypeAlias = File | pd.DataFrame
IDS = ("user_id", "item_id")
_HEADERLESS = {
    "ratings.dat": "user_id item_id rating timestamp",
    "u.data": "user_id item_id rating timestamp",
    "movies.dat": "item_id title genres",
    "users.dat": "user_id gender age occupation zip",
    "behaviors.tsv": "impression_id user_id time history impressions",
    "news.tsv": "item_id category subcategory title abstract url title_entities abstract_entities",
}
_MIND_TIME = "%m/%d/%Y %I:%M:%S %p"
_ML_100K_GENRES = (
    "unknown Action Adventure Animation Children's Comedy Crime Documentary Drama Fantasy "
    "Film-Noir Horror Musical Mystery Romance Sci-Fi Thriller War Western"
)


@dataclass
class RawTables:
    """A data set as it was read: one log or its ready-made parts, and perhaps a history and items."""

    logs: dict[str, pd.DataFrame]
    items: pd.DataFrame | None
    test_is_random: bool = False
    unread: list[str] = field(default_factory=list)
    """The folder's other tables."""

    @property
    def all(self) -> list[pd.DataFrame]:
        """The logs, and the item table if there is one."""
        return [table for table in (*self.logs.values(), self.items) if table is not None]


def read_tables(
    source: Path | pd.DataFrame,
    items: Source | None,
    history: Source | None,
    columns: Mapping[str, Name],
) -> RawTables:
    """Find and read a data set's tables. `columns` holds the user's own names for ours."""
    if isinstance(source, Path) and coat.is_coat(source):
        tables = RawTables(*coat.read_coat(source), test_is_random=True)
    elif isinstance(source, pd.DataFrame):
        tables = RawTables(_read_logs({"all": [source]}, columns), None)
    else:
        files = locate(source)
        found = (
            None if files.items is None or items is not None else _read_items(files.items, columns)
        )
        tables = RawTables(_read_logs(dict(files.logs), columns), found, unread=files.others)
    if items is not None:
        tables.items = _read_items(items, columns)
    if history is not None:
        first = next(iter(tables.logs.values()))
        tables.logs["history"] = _impressions(_read_log(history, columns, first))
    return tables


def read_side_table(
    source: Source,
    key: str,
    optional: tuple[str, ...],
    columns: Mapping[str, Name],
    header: list[str] | None = None,
) -> pd.DataFrame:
    """A table of users or of items, whose id column `key` may be named as in the log."""
    named = {role: name for role, name in columns.items() if role != key or isinstance(name, str)}
    return read_table(
        source, Layout((key,), optional, named, lenient=(key,)), header or _header(source)
    )


def read_sample(source: Source, columns: Mapping[str, Name], log: pd.DataFrame) -> pd.DataFrame:
    """Responses to items that were shown at random. Its columns may be named as in `log`."""
    named = {role: name for role, name in columns.items() if name}
    return _impressions(_read_log(source, named, log))


def _read_logs(parts: Mapping[str, list], columns: Mapping[str, Name]) -> dict[str, pd.DataFrame]:
    """The first file shows how to read the others."""
    leading = next(iter(parts.values()))[0]
    if _holds_item_lists(leading):
        return {part: _item_lists(files[0]) for part, files in parts.items()}
    logs, first = {}, _read_log(leading, columns, None)
    for part, files in parts.items():
        read = [first if file is leading else _read_log(file, columns, first) for file in files]
        whole = pd.concat(read, ignore_index=True)
        whole.attrs = read[0].attrs | {"name": " and ".join(each.attrs["name"] for each in read)}
        logs[part] = _impressions(whole)
    if "history" in first and slates.are_slates(first):
        logs["history"] = slates.history(first)
    return logs


def _impressions(table: pd.DataFrame) -> pd.DataFrame:
    return slates.impressions(table) if slates.are_slates(table) else table


def _read_log(
    source: Source, columns: Mapping[str, Name], like: pd.DataFrame | None
) -> pd.DataFrame:
    mapped = dict(columns) | ({} if like is None else like.attrs["read_from"])
    optional = [role for role in roles.ROLES if role in roles.BY_NAME or mapped.get(role)]
    layout = Layout(IDS, optional, mapped, () if like is None else (*IDS, *optional), is_log=True)
    table = read_table(source, layout, header := _header(source))
    name = "" if isinstance(source, pd.DataFrame) else source.name.lower()
    if name == "behaviors.tsv" and header:
        table["timestamp"] = pd.to_datetime(table["timestamp"], format=_MIND_TIME, errors="coerce")
    if (
        table.attrs["read_from"]["user_id"] == 1
        and not set(IDS) & set(mapped)
        and _starts_with_asin(table)
    ):
        return _read_log(source, {**columns, "user_id": 2, "item_id": 1}, None)
    # In a typed source, "7" is not the number 7.
    typed = not name or bool(re.search(r"\.(parquet|pq|json|ndjson)", name))
    first_cells = {
        key: table[key].dropna().head(100).astype(object).explode().dropna() for key in IDS
    }
    table.attrs["text_ids"] = [
        k for k in IDS if typed and any(isinstance(c, str) for c in first_cells[k])
    ]
    return roles.assign(table, columns)


def _starts_with_asin(table: pd.DataFrame) -> bool:
    """Amazon's ratings of 2018 have no header, and put the item before the user."""
    patterns = {"user_id": r"(B0\w{8}|\d{9}[\dX])", "item_id": r"A\w{9,}"}
    return all(
        table[key].head(20).astype(TEXT).str.fullmatch(p).all() for key, p in patterns.items()
    )


def _header(source: Source) -> list[str] | None:
    """The column names of a published format that has none, unless this file does have some."""
    if isinstance(source, pd.DataFrame) or source.name.lower() not in _HEADERLESS:
        return None
    with source.open("rb") as file:
        starts_with_id = re.match(rb"\W*N?\d", file.read(16))
    return _HEADERLESS[source.name.lower()].split() if starts_with_id else None


def _holds_item_lists(source: Source) -> bool:
    """Whether it has LightGCN's form: a line for each user, with all of their items."""
    if isinstance(source, pd.DataFrame) or not source.name.lower().endswith(".txt"):
        return False
    text = read_text(source)
    lines = [ids for line in text[:1_000_000].splitlines() if (ids := line.split())]
    each_user_once = len({ids[0] for ids in lines}) == len(lines)
    like_a_table = (
        len(lines) > 20 and len({len(ids) for ids in lines[:-1]}) == 1 and len(lines[0]) <= 4
    )
    return bool(lines and re.fullmatch(r"[\d\s]*", text)) and each_user_once and not like_a_table


def _item_lists(file: File) -> pd.DataFrame:
    lines = [line.split() for line in read_text(file).splitlines()]
    pairs = [(ids[0], item) for ids in lines for item in ids[1:]]
    table = read_table(pd.DataFrame(pairs, columns=list(IDS), dtype=TEXT), Layout(IDS))
    table.attrs |= {"name": file.name, "text_ids": []}
    return table


def _read_items(source: Source, columns: Mapping[str, Name]) -> pd.DataFrame:
    optional = ("title", "genres", "description", "year")
    if not isinstance(source, pd.DataFrame) and source.name.lower() == "u.item":
        genres = _ML_100K_GENRES.split()
        header = ["item_id", "title", "date", "video", "url", *genres]
        table = read_side_table(source, "item_id", optional, columns, header)
        flags = table[genres[1:]].to_numpy() == "1"
        listed = ["|".join(pd.Index(genres[1:])[row]) for row in flags]
        return table[["item_id", "title"]].assign(genres=listed)
    table = read_side_table(source, "item_id", optional, columns)
    if "genres" in table and table.attrs["read_from"]["genres"].endswith(":token_seq"):
        cells = table["genres"].fillna("")
        table["genres"] = cells if cells.str.contains(",").any() else cells.str.replace(" ", "|")
    return table
