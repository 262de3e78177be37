"""Segments: the ways in which users and items are cut into groups."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from recsandbox.data.readers import parsing
from recsandbox.data.readers.columns import plain
from recsandbox.data.split import Split
from recsandbox.support.errors import ConfigError, suggest

MOST_GROUPS = 25
OTHER, UNKNOWN = "(other)", "(unknown)"
_NAMES_THINGS = re.compile(r"(id|code|zip|provider|seller|brand|author|artist)$")
"""The numbers in such a column are names, and not amounts."""


@dataclass(eq=False)
class Group:
    """Some users, or some items."""

    segment: str
    name: str
    rows: np.ndarray
    of_items: bool

    @property
    def phrase(self) -> str:
        """What a sentence calls it."""
        noun = "items" if self.of_items else "users"
        return (
            f"{self.name} {noun}"
            if self.segment == f"new_{noun}"
            else f"{noun} whose {self.segment} is {self.name}"
        )

    @property
    def label(self) -> str:
        """What a table calls it."""
        return f"{self.segment}: {self.name}"


@dataclass(eq=False)
class Segment:
    """One way to cut the users, or the items."""

    name: str
    groups: list[Group]
    owners: np.ndarray | None = None
    """For a column of the item table that names things: the number of each item's own, or -1."""


def segments_of(split: Split, names: Sequence[str] | None) -> list[Segment]:
    """The segments of these `names`. By default, the built-in ones and the user table's that have
    few values."""
    users = pd.DataFrame() if split.users is None else split.users.reset_index(drop=True)
    items = split.train.catalogue.table.drop(columns=["item_id", "title", "description"])
    if names is None:
        found = [_of_column(str(name), users[name], False) for name in users]
        found = [each for each in found if all(group.name != OTHER for group in each.groups)]
        found += [_built_in(name, split) for name in BUILT_IN if name not in users]
        return [each for each in found if len(each.groups) > 1]
    known: dict[str, Callable[[str], Segment]] = {
        plain(n): lambda n: _built_in(n, split) for n in BUILT_IN
    }
    known |= {plain(c): lambda n, c=c: _of_column(n, items[c], True) for c in items}
    known |= {plain(c): lambda n, c=c: _of_column(n, users[c], False) for c in users}
    known["genres"] = lambda name: _of_genres(name, split)
    for name in names:
        if plain(name) not in known:
            hint = suggest(name, [*map(str, users), *map(str, items), *BUILT_IN])
            lacks = " For a column of the users, name their table in data.users." * users.empty
            raise ConfigError(
                f"compare.segments: there is no column or built-in cut '{name}'. {hint}{lacks}"
            )
    return [known[key](name) for key, name in {plain(name): name for name in names}.items()]


def _activity(split: Split) -> pd.Series:
    counts = split.train.activity
    light, medium = np.quantile(counts[counts > 0], [1 / 3, 2 / 3], method="lower")
    thirds = pd.Categorical.from_codes(
        (counts > light) * 1 + (counts > medium), ["light", "medium", "heavy"], True
    )
    return pd.Series(thirds)


def _popularity(split: Split) -> pd.Series:
    counts = split.train.popularity
    ranked = np.sort(counts)[::-1]
    return pd.Series(
        np.where(counts >= ranked[ranked.cumsum().searchsorted(counts.sum() / 2)], "head", "tail")
    )


BUILT_IN: dict[str, tuple[Callable[[Split], pd.Series], bool]] = {
    "activity": (_activity, False),
    "new_users": (lambda split: pd.Series(np.where(split.train.activity, "known", "new")), False),
    "popularity": (_popularity, True),
    "new_items": (lambda split: pd.Series(np.where(split.train.popularity, "known", "new")), True),
}
"""Each built-in cut, and whether it is of items. All go by train."""


def _built_in(name: str, split: Split) -> Segment:
    cut, of_items = next(each for key, each in BUILT_IN.items() if plain(key) == plain(name))
    return Segment(name, _groups(name, cut(split), of_items))


def _of_genres(name: str, split: Split) -> Segment:
    catalogue = split.train.catalogue
    if not catalogue.genre_names:
        raise ConfigError(
            "compare.segments: the items have no genres. Name their table in data.items."
        )
    rows = map(np.flatnonzero, catalogue.genres.T)
    return Segment(
        name, [Group(name, *each, True) for each in zip(catalogue.genre_names, rows, strict=True)]
    )


def _of_column(name: str, cells: pd.Series, of_items: bool) -> Segment:
    cells = parsing.as_typed(parsing.as_text(cells))
    if cells.nunique() > MOST_GROUPS and not _NAMES_THINGS.search(plain(name)):
        if pd.api.types.is_numeric_dtype(cells):
            return Segment(name, _groups(name, _quarters(cells, _number), of_items))
        dates = pd.to_datetime(parsing.as_text(cells), format="ISO8601", errors="coerce", utc=True)
        if dates.count() == cells.count():
            return Segment(name, _groups(name, _quarters(dates, "{:%Y-%m-%d}".format), of_items))
    text = parsing.as_text(cells)
    text = text.mask(text == "")
    usual = {
        each.casefold(): each for each in text.value_counts().index[::-1]
    }  # Free and free are one
    text = text.str.casefold().map(usual)
    largest = text.value_counts().sort_index().nlargest(MOST_GROUPS).index
    order = sorted(largest, key=float if pd.api.types.is_numeric_dtype(cells) else str.casefold)
    labels = pd.Categorical(
        text.where(text.isin(largest) | text.isna(), OTHER), list(dict.fromkeys([*order, OTHER]))
    )
    return Segment(
        name,
        _groups(name, pd.Series(labels), of_items),
        pd.factorize(text)[0] if of_items else None,
    )


def _quarters(amounts: pd.Series, shown: Callable[[Any], str]) -> pd.Series:
    quarter = np.floor(4 * (amounts.rank(method="min") - 1) / amounts.count())
    spans = amounts.groupby(quarter).agg(
        lambda each: " to ".join(dict.fromkeys(map(shown, (each.min(), each.max()))))
    )
    return pd.Series(pd.Categorical(quarter.map(spans), spans.unique()))


def _number(value: float) -> str:
    return f"{value:.3g}" if abs(value) < 100 else f"{value:.0f}"


def _groups(segment: str, labels: pd.Series, of_items: bool) -> list[Group]:
    rows = labels.groupby(labels, observed=True).indices
    names = [name for name in pd.Categorical(labels).categories if name in rows]
    groups = [Group(segment, str(name), rows[name], of_items) for name in names]
    unknown = np.flatnonzero(labels.isna())
    return groups + [Group(segment, UNKNOWN, unknown, of_items)] * bool(len(unknown))
