"""From the `data` section of a config to the split that it describes."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from recsandbox.data import datasets, ratings
from recsandbox.data.events import Events
from recsandbox.data.log import Log
from recsandbox.data.readers import parsing
from recsandbox.data.readers.cleaning import build_events
from recsandbox.data.readers.columns import Layout, plain
from recsandbox.data.readers.detect import RawTables, read_side_table, read_tables
from recsandbox.data.readers.side_tables import describe_users
from recsandbox.data.readers.tabular import read_table
from recsandbox.data.scale import Scale
from recsandbox.data.settings import DataSettings
from recsandbox.data.split import Reading, Split
from recsandbox.data.splitting.protocols import drop, event_parts, part_logs
from recsandbox.support import draws
from recsandbox.support.errors import DataError, suggest


def load(settings: DataSettings, seed: int = 0) -> Split:
    """Read, clean and split the data."""
    notes: list[str] = []
    logs, reading, test_is_random = _read(settings, notes)
    pa.default_memory_pool().release_unused()  # or the file's text would stay with the process
    history = [logs.pop("history")] if "history" in logs else []
    events, method = event_parts(logs, settings, seed, notes)
    del logs  # a large log is not to be held twice
    liked_above = ratings.interpret(history + events, events[0], settings, notes)
    settings = settings.model_copy(update={"liked_above": liked_above})
    parts, by_time, shares = part_logs(history, events, method, settings, seed, notes)
    scale = Scale.of(parts[0].rating, liked_above)
    if scale is None:
        parts = [replace(part, rating=np.full(len(part), np.nan)) for part in parts]
    elif not scale.low <= scale.liked_above < scale.high:
        raise DataError(
            f"data.liked_above is {scale.liked_above:g}, but ratings run from {scale.low:g} to "
            f"{scale.high:g}. Choose a value that separates them."
        )
    else:
        parts = [replace(part, liked_above=scale.liked_above) for part in parts]
        said = np.concatenate([ratings.liking(part) for part in events])
        reading.liked_share = float((said > scale.liked_above).sum() / max(len(said), 1))
    train, valid, test = parts
    sample, test = _random_sample(settings, test, test_is_random, seed, notes)
    users = None
    if settings.users is not None:
        table = read_side_table(
            _existing(settings.users, "data.users"), "user_id", (), _columns(settings)
        )
        users = describe_users(train.user_ids, table, notes)
    return Split(
        train, valid, test, by_time, shares, scale, sample, test_is_random, method,
        reading, users, notes,
    )  # fmt: skip


def _read(settings: DataSettings, notes: list[str]) -> tuple[dict[str, Events], Reading, bool]:
    is_named = datasets.is_name(settings.path, Path.cwd())
    source = datasets.fetch(settings.path) if is_named else _existing(settings.path, "data.path")
    items, history = (
        None if given is None else _existing(given, f"data.{key}")
        for key, given in (("items", settings.items), ("history", settings.history))
    )
    tables = read_tables(source, items, history, _columns(settings))
    events, meant = build_events(
        tables, settings.noun, settings.date_format, settings.events, notes
    )
    logged = [part for name, part in events.items() if name != "history"]
    users, items, watched = (
        np.concatenate([getattr(part, name) for part in logged])
        for name in ("user", "item", "watched")
    )
    if not watched.any():
        raise DataError("No row of the log is watched. Check data.columns.watched and data.events.")
    reading = Reading(
        "choices" if watched.all() else "impressions", len(watched),
        len(pd.unique(users)), len(pd.unique(items)),
        next(iter(tables.logs.values())).attrs["read_from"], _unused(tables, settings, notes),
        float(watched.mean()), None, meant,
    )  # fmt: skip
    return events, reading, tables.test_is_random


def _columns(settings: DataSettings) -> dict[str, str | int]:
    return {str(role): name for role, name in settings.columns.items()}


def _unused(tables: RawTables, settings: DataSettings, notes: list[str]) -> list[str | int]:
    """The log's columns that have no role. All that is left unread or unused gets a note."""
    first = next(iter(tables.logs.values()))
    spare = first.attrs["unused"]
    for name in settings.context:
        if plain(name) not in map(plain, spare):
            hint = suggest(name, list(map(str, spare)))
            raise DataError(
                f"data.context: '{name}' is no spare column of {first.attrs['name']}. {hint}"
            )
    context = set(map(plain, settings.context))
    for table in tables.all:
        if unused := [column for column in table.attrs["unused"] if plain(column) not in context]:
            notes.append(f"Not used from {table.attrs['name']}: {', '.join(map(repr, unused))}.")
    named = {
        Path(t).name
        for t in (settings.items, settings.history, settings.users, settings.random_sample)
        if isinstance(t, str)
    }
    if unread := [name for name in tables.unread if name not in named]:
        notes.append(f"Not read from the folder: {', '.join(unread)}.")
    return [column for column in spare if plain(column) not in context]


def _random_sample(
    settings: DataSettings, test: Log, test_is_random: bool, seed: int, notes: list[str]
) -> tuple[Log, Log]:
    """The ratings to calibrate by, and test without them."""
    given, nothing = settings.random_sample, test.take(np.arange(0))
    if given is None:
        return nothing, test
    if isinstance(given, int | float):
        if not (test_is_random and 0 < given < 1):
            raise DataError(
                "data.random_sample: a share, between 0 and 1, fits only data whose test items "
                "were assigned at random. Otherwise name a file of such ratings."
            )
        declared = draws.generator(seed, "declared").permutation(len(test)) < given * len(test)
        sample = test.take(declared)
    else:
        table = read_table(
            _existing(given, "data.random_sample"), Layout(("user_id", "item_id", "rating"))
        )
        users, items = (
            parsing.find_ids(table["user_id"], test.user_ids),
            parsing.find_ids(table["item_id"], test.item_ids),
        )
        rated = parsing.as_numbers(table["rating"], "data.random_sample, rating column")
        usable = (users >= 0) & (items >= 0) & ~np.isnan(rated)
        if not usable.any():
            raise DataError(
                "data.random_sample rates no item for any user of the log. Use the log's ids."
            )
        notes.append(
            f"Read {usable.sum():,} usable rows of {len(table):,} from {table.attrs['name']}."
        )
        sample = nothing.concat(users[usable], items[usable], rated[usable], rated[usable] * np.nan)
    return sample, drop(
        test, sample.find(test.user, test.item) >= 0, "of test that calibrate the agents", notes
    )


def _existing(source: Any, key: str) -> Path | pd.DataFrame:
    if isinstance(source, pd.DataFrame):
        return source
    path = Path(source).expanduser()
    if not path.exists():
        names = f", or use a known name ({', '.join(datasets.NAMES)})" * (key == "data.path")
        raise DataError(f"{key}: there is no {path}. Point at a file or folder that exists{names}.")
    return path
