"""From the `data` section of a config to the split that it describes."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from recsandbox.data import datasets, random_sample, ratings
from recsandbox.data.dates import Dates, date_columns
from recsandbox.data.events import Events
from recsandbox.data.impressions import Impressions, impressions_of
from recsandbox.data.readers.cleaning import build_events, sample_events
from recsandbox.data.readers.columns import USUAL_NAMES, plain
from recsandbox.data.readers.detect import RawTables, read_sample, read_side_table, read_tables
from recsandbox.data.readers.side_tables import describe_users
from recsandbox.data.scale import Scale
from recsandbox.data.settings import DataSettings
from recsandbox.data.split import Reading, Split
from recsandbox.data.splitting.protocols import drop, event_parts, part_logs
from recsandbox.support.errors import DataError, suggest


def load(settings: DataSettings, seed: int = 0) -> Split:
    """Read, clean and split the data."""
    notes: list[str] = []
    logs, sample, reading, test_is_random = _read(settings, notes)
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
        scale.likes_only = events[0].liking_column == "liked"
        parts = [replace(part, liked_above=scale.liked_above) for part in parts]
        said = np.concatenate([ratings.liking(part) for part in events])
        reading.liked_share = float((said > scale.liked_above).sum() / max(len(said), 1))
    own = {role: name for role, name in reading.columns.items() if role in ("user_id", "item_id")}
    train, valid, test = (replace(part, id_columns=own) for part in parts)
    sample = sample and random_sample.on_the_scale_of(sample, events[0], notes)
    rated = random_sample.rated(sample, settings, test, test_is_random, seed)
    test = drop(
        test, rated.find(test.user, test.item) >= 0, "of test that calibrate the agents", notes
    )
    has_skips = reading.kind == "impressions" and method != "paper"
    *shown, sampled = _impressions(events, has_skips, sample, settings.context, train.day_length)
    if 0.1 <= (blank := np.isnan(shown[0].propensity).sum() / max(len(shown[0]), 1)) < 1:
        notes.append(f"{blank:.0%} of train's propensities are blank, so none is used.")
    users = None
    if settings.users is not None:
        table = read_side_table(
            _existing(settings.users, "data.users"), "user_id", (), _columns(settings)
        )
        users = describe_users(train.user_ids, table, notes)
    dates = Dates.unknown(*train.shape)
    if method != "paper":
        columns = date_columns(train.catalogue.table, _columns(settings))
        dates = Dates.of(
            history + events, train.day_length, columns, settings.date_format, method == "global"
        )
    return Split(
        train, valid, test, by_time, shares, scale, rated, test_is_random, method,
        reading, shown, sampled, dates, users, notes,
    )  # fmt: skip


def _impressions(
    parts: list[Events],
    has_skips: bool,
    sample: Events | None,
    context: list[str],
    day_length: float,
) -> list[Impressions]:
    """The impressions of train, valid, test and the random sample."""
    sampled = random_sample.with_skips(sample, parts[0])
    if not has_skips:
        shown = impressions_of([sampled], context, day_length)
        shown = [shown[0].take(np.arange(0))] * 3 + shown
    else:  # what the agents learn from must not testify too
        test = parts[2].take(~np.isin(parts[2].pairs, sampled.pairs)) if len(sampled) else parts[2]
        shown = impressions_of([*parts[:2], test, sampled], context, day_length)
    shown[3].random[:] = shown[3].sampled[:] = True
    return shown


def _read(
    settings: DataSettings, notes: list[str]
) -> tuple[dict[str, Events], Events | None, Reading, bool]:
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
    sample = None
    if not isinstance(settings.random_sample, int | float | None):
        source, first = (
            _existing(settings.random_sample, "data.random_sample"),
            next(iter(tables.logs.values())),
        )
        table = read_sample(source, _columns(settings), first)
        sample = sample_events(table, logged[0], settings.events, notes)
    return events, sample, reading, tables.test_is_random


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
    dated = {} if tables.items is None else date_columns(tables.items, _columns(settings))
    notes += [f"Items are {role.replace('_', ' ')} '{column}'." for role, column in dated.items()]
    for table in tables.all:
        used = (
            {*map(plain, dated.values()), *USUAL_NAMES["value"].split()}
            if table is tables.items
            else context
        )
        if unused := [column for column in table.attrs["unused"] if plain(column) not in used]:
            use = (
                "Kept for segments and models of responses,"
                if table is tables.items
                else "Not used"
            )
            notes.append(f"{use} from {table.attrs['name']}: {', '.join(map(repr, unused))}.")
    named = {
        Path(t).name
        for t in (settings.items, settings.history, settings.users, settings.random_sample)
        if isinstance(t, str)
    }
    if unread := [name for name in tables.unread if name not in named]:
        notes.append(f"Not read from the folder: {', '.join(unread)}.")
    return [column for column in spare if plain(column) not in context]


def _existing(source: Any, key: str) -> Path | pd.DataFrame:
    if isinstance(source, pd.DataFrame):
        return source
    path = Path(source).expanduser()
    if not path.exists():
        names = f", or use a known name ({', '.join(datasets.NAMES)})" * (key == "data.path")
        raise DataError(f"{key}: there is no {path}. Point at a file or folder that exists{names}.")
    return path
