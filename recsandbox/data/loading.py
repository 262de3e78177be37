"""The `data` section of a config, and the split that it describes."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field, field_validator, model_validator

from recsandbox.data import datasets
from recsandbox.data.log import Log
from recsandbox.data.readers import parsing
from recsandbox.data.readers.cleaning import build_logs, drop
from recsandbox.data.readers.detect import PARTS, read_tables
from recsandbox.data.readers.tabular import Layout, read_table
from recsandbox.data.scale import Scale, refuse_placeholders
from recsandbox.data.split import Shares, Split, cut, follows_in_time
from recsandbox.support import draws
from recsandbox.support.errors import DataError
from recsandbox.support.settings import Settings

Column = Literal[
    "user_id", "item_id", "rating", "timestamp", "title", "genres", "description", "year"
]
Share = Annotated[float, Field(ge=0, lt=1)]

DEFAULT_SHARES: Shares = (0.6, 0.2, 0.2)
PAPER_SHARES: Shares = (0.4, 0.3, 0.3)
PAPER_USERS, PAPER_LIKES = 1000, 20


class DataSettings(Settings):
    """Where the log is, how to read it and how to split it."""

    path: Any = "sample"
    """`sample`, `ml-1m`, a file, a folder or a zip; from Python, a DataFrame too."""
    items: Any = None
    """An item table, if the folder has none of its own."""
    columns: dict[Column, str] = {}
    """Your name for each column that is not recognised. An empty name ignores the column."""
    date_format: str | None = None
    """A `strptime` format, for dates that could be read in two ways."""
    split: Literal["time", "random", "paper"] | None = None
    """By time where there are times, else at random. `paper` is Agent4Rec's 1,000-user protocol.
    For data that is already split, this only says how it was cut."""
    shares: tuple[Share, Share, Share] | None = None
    """Train, valid and test: 0.6, 0.2 and 0.2, or the paper's 0.4, 0.3 and 0.3."""
    random_sample: Any = None
    """Ratings of randomly assigned items, to calibrate agents by: a file or, where test is such
    ratings as in Coat, the share of it to declare for that."""
    liked_above: float | None = None
    """Higher ratings count as liked: 3 on five stars, and in proportion on other scales."""
    noun: str | None = None
    """What an item is called in sentences and prompts, such as `book`."""

    @field_validator("path", "items")
    @classmethod
    def _path_or_table(cls, source: Any) -> Any:
        if not isinstance(source, str | Path | pd.DataFrame | None):
            raise ValueError(f"{source!r} is not a path. Write the name of a file or folder.")
        return str(source) if isinstance(source, Path) else source

    @model_validator(mode="after")
    def _shares_add_up(self) -> Self:
        if self.path is None:
            raise ValueError("path is empty. Write the name of a file or folder.")
        if self.shares and (abs(sum(self.shares) - 1) > 1e-6 or 0 in self.shares[::2]):
            raise ValueError(
                "shares must add up to 1, with train and test above 0, as in [0.6, 0.2, 0.2]."
            )
        return self


def load(settings: DataSettings, seed: int = 0) -> Split:
    """Read, clean and split the data."""
    notes: list[str] = []
    is_named = datasets.is_name(settings.path, Path.cwd())
    source = datasets.fetch(settings.path) if is_named else _existing(settings.path, "data.path")
    items = None if settings.items is None else _existing(settings.items, "data.items")
    tables = read_tables(source, items, {str(k): name for k, name in settings.columns.items()})
    logs = build_logs(tables, settings.noun, settings.date_format, notes)
    if settings.split == "time" and not next(iter(logs.values())).has_times:
        raise DataError("data.split is 'time', but the log has no times. Use 'random'.")
    if settings.liked_above is None:
        refuse_placeholders(np.concatenate([log.rating for log in logs.values()]))
    if "all" in logs:
        parts, by_time, shares = _cut_log(logs["all"], settings, seed, notes)
    else:
        parts, by_time, shares = _take_parts(logs, settings, seed, notes)
    # What is only inferred from a ready-made valid file must not reach the recommenders.
    parts[0].precedes_held_out = by_time and ("all" in logs or settings.split == "time")
    scale = Scale.of(parts[0].rating, settings.liked_above)
    if scale is None:
        parts = [replace(part, rating=np.full(len(part), np.nan)) for part in parts]
    elif not scale.low <= scale.liked_above < scale.high:
        raise DataError(
            f"data.liked_above is {scale.liked_above:g}, but ratings run from {scale.low:g} to "
            f"{scale.high:g}. Choose a value that separates them."
        )
    train, valid, test = parts
    sample, test = _random_sample(settings, test, tables.test_is_random, seed, notes)
    return Split(train, valid, test, by_time, shares, scale, sample, tables.test_is_random, notes)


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
        ratings = parsing.as_numbers(table["rating"], "data.random_sample, rating column")
        usable = (users >= 0) & (items >= 0) & ~np.isnan(ratings)
        if not usable.any():
            raise DataError(
                "data.random_sample rates no item for any user of the log. Use the log's ids."
            )
        notes.append(
            f"Read {usable.sum():,} usable rows of {len(table):,} from {table.attrs['name']}."
        )
        sample = nothing.concat(
            users[usable], items[usable], ratings[usable], ratings[usable] * np.nan
        )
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


def _cut_log(
    log: Log, settings: DataSettings, seed: int, notes: list[str]
) -> tuple[list[Log], bool, Shares]:
    by_time = log.has_times and settings.split in ("time", None)
    if settings.split != "paper":
        shares = settings.shares or DEFAULT_SHARES
        return cut(log, shares, by_time, seed), by_time, shares
    shares = settings.shares or PAPER_SHARES
    train, *held_out = cut(_paper_users(log, settings, seed), shares, False, seed)
    why = "that are held out and whose item has no train row, as the paper does"
    held_out = [drop(part, train.popularity[part.item] == 0, why, notes) for part in held_out]
    seen = train.popularity > 0
    catalogue = replace(log.catalogue, table=log.catalogue.table[seen].reset_index(drop=True))
    row = (seen.cumsum() - 1).astype(np.int32)
    parts = [replace(part, catalogue=catalogue, item=row[part.item]) for part in (train, *held_out)]
    return parts, False, shares


def _paper_users(log: Log, settings: DataSettings, seed: int) -> Log:
    scale = Scale.of(log.rating, settings.liked_above)
    liked = log.user[log.rating > scale.liked_above] if scale else log.user
    eligible = np.flatnonzero(np.bincount(liked) >= PAPER_LIKES)
    if not len(eligible):
        raise DataError(
            f"data.split is 'paper', but no user likes {PAPER_LIKES} items. Use 'random'."
        )
    chosen = np.sort(draws.generator(seed, "paper").permutation(eligible)[:PAPER_USERS])
    log = log.take(np.isin(log.user, chosen))
    user = chosen.searchsorted(log.user).astype(np.int32)
    return replace(log, user_ids=log.user_ids[chosen], user=user)


def _take_parts(
    logs: dict[str, Log], settings: DataSettings, seed: int, notes: list[str]
) -> tuple[list[Log], bool, Shares]:
    if "valid" not in logs:
        notes.append("There is no valid file, so a fifth of train serves as valid.")
        train = logs["train"]
        logs["train"], logs["valid"] = cut(train, (0.8, 0.2), False, seed)
    train, valid, test = (logs[part] for part in PARTS)
    valid = drop(valid, train.find(valid.user, valid.item) >= 0, "of valid that train has", notes)
    known = (train.find(test.user, test.item) >= 0) | (valid.find(test.user, test.item) >= 0)
    test = drop(test, known, "of test that train or valid has", notes)
    if not len(test):
        raise DataError("The test file has no new row for any user of train. Check the files.")
    # Whole percentages describe how the split was cut, and say nothing of what test holds.
    sizes = np.array([len(train), len(logs["valid"]), len(logs["test"])])
    first, _, last = np.maximum(np.round(sizes / sizes.sum(), 2), 0.005).tolist()
    shares = settings.shares or (first, round(max(1 - first - last, 0), 3), last)
    by_time = settings.split == "time" or (
        settings.split != "random" and follows_in_time(train, valid)
    )
    return [train, valid, test], by_time, shares
