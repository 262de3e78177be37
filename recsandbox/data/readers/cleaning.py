"""From tables to events over one catalogue, with a note for everything that is dropped."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from recsandbox.data.catalogue import Catalogue
from recsandbox.data.events import Events
from recsandbox.data.readers import parsing
from recsandbox.data.readers.detect import IDS, RawTables
from recsandbox.data.readers.outcomes import meanings, outcomes
from recsandbox.data.readers.roles import ROLES
from recsandbox.data.readers.side_tables import describe_items
from recsandbox.support.errors import DataError

NUMBERS = ("rating", "position", "value", "propensity")


def build_events(
    tables: RawTables,
    noun: str | None,
    date_format: str | None,
    stated: Mapping[str, str],
    notes: list[str],
) -> tuple[dict[str, Events], dict[str, str]]:
    """The events of each table, and what each type of event means. `stated` is `data.events`."""
    parts = {part: _with_ids(table, notes) for part, table in tables.logs.items()}
    first = next(iter(parts.values()))
    if first.empty:
        raise DataError(f"{first.attrs['name']} has no row with both a user and an item.")
    items = None if tables.items is None else _with_ids(tables.items, notes)
    users, user_ids = _encode("user_id", [*parts.values()], first)
    item_rows, item_ids = _encode(
        "item_id", [*parts.values(), *[items] * (items is not None)], first
    )
    if items is not None:
        _require_shared("item_id", items, item_rows[-1], first, np.concatenate(item_rows[:-1]))
    if "history" in parts:
        _require_shared("user_id", parts["history"], users[-1], first, users[0])
    catalogue = Catalogue(describe_items(item_ids, items, notes), noun or _noun(tables))
    meant = {kind: m for table in parts.values() for kind, m in meanings(table, stated).items()}
    events = {}
    for (part, table), time, user, item in zip(
        parts.items(), _times(parts, date_format, notes), users, item_rows, strict=False
    ):
        if (
            part != "history"
            and not {"watched", "event"} & set(table)
            and {"watched", "event"} & set(first)
        ):
            notes.append(
                f"{table.attrs['name']} has no outcome column, so all of its rows count as watched."
            )
        ids = Events(user_ids, catalogue, user, item, pd.DataFrame())
        events[part] = _described(ids, table, time, meant, notes)
    if meant:
        notes.append(
            "Types of event: " + ", ".join(f"'{k}' is {m}" for k, m in meant.items()) + "."
        )
    return events, meant


def sample_events(
    table: pd.DataFrame, log: Events, stated: Mapping[str, str], notes: list[str]
) -> Events:
    """The events of a random sample whose users and items `log` has."""
    if not {"watched", "event", "rating"} & set(table):
        raise DataError(
            f"data.random_sample: {table.attrs['name']} does not say how users responded. Give it "
            "a row for each item that was shown, with a column `watched` of 1 and 0, or `rating`."
        )
    flags = (
        parsing.as_flags(table["watched"], "data.random_sample")
        if "watched" in table
        else np.zeros(1)
    )
    if np.isnan(flags).any() and not (flags == 0).any():
        raise DataError(
            f"data.random_sample: `watched` in {table.attrs['name']} has blanks and no 0. Write 0 for "
            "each item that was shown and skipped. A blank means that it was never shown."
        )
    user = parsing.find_ids(table["user_id"], log.user_ids).astype(np.int32)
    item = parsing.find_ids(table["item_id"], log.catalogue.ids).astype(np.int32)
    events = _described(
        replace(log, user=user, item=item), table, None, meanings(table, stated), notes
    )
    usable = (events.user >= 0) & (events.item >= 0)
    if not usable.any():
        raise DataError(
            "data.random_sample has no answer from any user of the log. Use the log's ids."
        )
    notes.append(f"Read {usable.sum():,} usable rows of {len(table):,} from {table.attrs['name']}.")
    if unused := table.attrs["unused"]:
        notes.append(f"Not used from {table.attrs['name']}: {', '.join(map(repr, unused))}.")
    return events.take(usable)


def _described(
    events: Events,
    table: pd.DataFrame,
    time: np.ndarray | None,
    meant: Mapping[str, str],
    notes: list[str],
) -> Events:
    """The events with their `table`'s other columns, less those that have no outcome."""
    watched, liked = outcomes(table, meant)
    known = {"watched": watched == 1, "liked": liked, "timestamp": time}
    cells = {name: values for name, values in known.items() if values is not None}
    events = replace(events, table=pd.DataFrame(cells | _other_columns(table), copy=False))
    if left_out := np.isnan(watched).sum():
        notes.append(
            f"Dropped {left_out:,} rows of {table.attrs['name']} whose type is ignored or outcome blank."
        )
        return events.take(~np.isnan(watched))
    return events


def _with_ids(table: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """The rows that have their ids, as categories of text."""
    name, read_from = table.attrs["name"], table.attrs["read_from"]
    sources = ", ".join(
        ours
        if ours == theirs
        else f"{ours} from column {theirs}"
        if isinstance(theirs, int)
        else f"{ours} from '{theirs}'"
        for ours, theirs in read_from.items()
    )
    keys = [key for key in IDS if key in read_from]
    if all(isinstance(table[key].dtype, pd.StringDtype) for key in keys):
        headers = np.all([table[key].str.strip() == read_from[key] for key in keys], axis=0)
        table = table[~headers].reset_index(drop=True) if headers.any() else table
    ids = {key: _ids(table[key]) for key in keys}
    blank = np.array([cells.isna() for cells in ids.values()])
    kept = table.assign(**ids)
    kept = kept[~blank.any(axis=0)].reset_index(drop=True) if blank.any() else kept
    notes.append(f"Read {len(kept):,} rows from {name}: {sources}.")
    if half_blank := (blank.any(axis=0) & ~blank.all(axis=0)).sum():
        notes.append(f"Dropped {half_blank:,} rows of {name} that lack a user or an item.")
    return kept


def _ids(cells: pd.Series) -> pd.Categorical:
    """Ids as text. A blank and a code such as `NA` are missing."""
    codes, distinct = pd.factorize(cells)
    text = parsing.as_text(pd.Series(distinct))
    blank, coded = text == "", text.str.lower().isin(parsing.BLANKS)
    if (coded & ~blank).any() and (others := ~coded & ~blank).any():
        # NA is an id like any other unless it stands out: among numbers, or as the commonest.
        counts = np.bincount(codes[codes >= 0])
        among_numbers = text[others].str.fullmatch(r"-?\d+(\.0)?").all() and others.sum() > 20
        blank |= coded & (among_numbers | (counts > counts[others].max()))
    text = parsing.as_ids(pd.Series(distinct, name=cells.name)[~blank]).reindex(text.index)
    rows, names = pd.factorize(text, sort=True)
    return pd.Categorical.from_codes(np.append(rows, -1)[codes], names)


def _encode(key: str, tables: list, first: pd.DataFrame) -> tuple[list[np.ndarray], pd.Index]:
    """Each table's ids as row numbers, and the sorted ids of all that they stand for."""
    columns = [table[key].cat.remove_unused_categories().cat for table in tables]
    names = pd.concat([pd.Series(column.categories) for column in columns])
    rows, ids = parsing.encode_ids(names, key in first.attrs["text_ids"])
    own = np.split(rows, np.cumsum([len(column.categories) for column in columns])[:-1])
    return [each[column.codes] for each, column in zip(own, columns, strict=True)], ids


def _require_shared(
    key: str, table: pd.DataFrame, rows: np.ndarray, log: pd.DataFrame, logged: np.ndarray
) -> None:
    if not np.isin(rows, logged).any():
        raise DataError(
            f"No id in {table.attrs['name']} appears in {log.attrs['name']}, which has ids such "
            f"as '{log[key].iloc[0]}'. Spell the ids alike, or fix data.columns.{key}."
        )


def _times(parts: Mapping[str, pd.DataFrame], date_format: str | None, notes: list[str]) -> list:
    """Each table's times in one unit, or None for each if the log has none."""
    read = [
        parsing.as_times(table["timestamp"], f"{table.attrs['name']}, time column", date_format)
        if "timestamp" in table else np.full(len(table), np.nan)
        for table in parts.values()
    ]  # fmt: skip
    if np.isnan(read[0]).all():
        return [None] * len(read)
    times = parsing.in_one_unit(read)
    if times is not read:
        notes.append("The times mix seconds with finer units, so all are read as seconds.")
    earliest, filled = min(np.nanmin(time, initial=np.inf) for time in times), []
    for (part, table), time in zip(parts.items(), times, strict=True):
        undated = np.isnan(time)
        if undated.all():
            filled.append(np.full(len(time), earliest - 1) if part == "history" else None)
            continue
        if undated.any():
            notes.append(
                f"{undated.sum():,} rows of {table.attrs['name']} have no time, and count as the earliest."
            )
        filled.append(np.where(undated, np.nanmin(time), time))
    return filled


def _other_columns(table: pd.DataFrame) -> dict:
    name, cells = table.attrs["name"], {}
    if "session_id" in table:
        sessions = _ids(table["session_id"])
        cells["session_id"] = sessions.rename_categories(
            parsing.as_typed(pd.Series(sessions.categories)).to_numpy()
        )
    if "event" in table:
        cells["event"] = _ids(table["event"])
    for role in NUMBERS:
        if role in table:
            cells[role] = parsing.as_numbers(table[role], f"{name}, {role} column")
    if "propensity" in cells and ((cells["propensity"] <= 0) | (cells["propensity"] > 1)).any():
        raise DataError(
            f"{name}: a propensity is the chance that an item was shown, above 0 and at most 1. If "
            f"'{table.attrs['read_from']['propensity']}' is none, add --set data.columns.propensity="
        )
    if "random" in table:
        cells["random"] = parsing.as_flags(table["random"], f"{name}, random column") == 1
    for column in table:
        if column not in (*IDS, *ROLES):
            cells[str(column)] = parsing.as_typed(table[column]).array
    return cells


def _noun(tables: RawTables) -> str:
    words = " ".join(
        f"{table.attrs['name']} {table.attrs['read_from']}" for table in tables.all
    ).lower()
    if any(sign in words for sign in ("movie", "ratings.dat", "u.data", ".base")):
        return "movie"
    return "product" if "asin" in words or "product" in words else "item"
