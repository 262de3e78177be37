"""What a log's further columns mean. Each is used, asked about, or listed as unused."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache

import numpy as np
import pandas as pd

from recsandbox.data.readers import column_types as looks
from recsandbox.data.readers import parsing, slates
from recsandbox.data.readers.columns import CLICKED_NAMES, USUAL_NAMES, Name, plain
from recsandbox.data.text_columns import TEXT
from recsandbox.support.errors import DataError

BY_NAME = ("rating", "timestamp", "session_id")
"""A usual name is enough for these. For the others, the cells must fit too."""
ROLES = (*BY_NAME, "event", "watched", "liked", "position", "value", "propensity", "random")
LABELS = "label outcome response reward target y converted purchased"
"""Names that mean the outcome only if the column holds yes and no."""
RESPONSE_WORDS = "click|watch|view|convert|purchas|outcome|label|respon|accept|skip|isread"
RESPONSE_TIMES = "clickedat viewedat watchedat clicktime clicktimestamp"

Fits = Callable[[pd.Series], bool]


def assign(table: pd.DataFrame, stated: Mapping[str, Name]) -> pd.DataFrame:
    """A log's table with every column that has a role under that role's name.

    `stated` is `data.columns`. A column whose role is in doubt raises a DataError that asks.
    """
    columns = _Columns(table, stated)
    _find_time(columns)
    if 3 in columns.free and columns.varies(3):  # with no header: user, item, rating
        columns.by_name("rating", "3", _may_be_ratings)
    columns.by_name("liked", USUAL_NAMES["liked"], looks.is_flag)
    columns.by_name(
        "random", USUAL_NAMES["random"], lambda cells: looks.is_flag(cells) and cells.nunique() > 1
    )
    # One bad cell must not make every row look as likely as any other.
    columns.by_name(
        "propensity", USUAL_NAMES["propensity"], lambda c: c.str.contains(r"\d").mean() > 0.5
    )
    for role in ("position", "value", "propensity"):
        columns.by_name(role, USUAL_NAMES[role], looks.is_number)
    # Nobody rates what they skipped, so a log that rates every row has no outcome to find.
    if "rating" not in columns.read_from or columns.sample("rating").isin(["", "0", "0.0"]).any():
        _find_outcome(columns)
    return columns.table()


def _may_be_ratings(cells: pd.Series) -> bool:
    return not looks.is_flag(cells) and cells.str.fullmatch(r"-?\d*[.,]?\d*").mean() > 0.9


def _find_time(columns: "_Columns") -> None:
    for key in ("user_id", "item_id"):
        if not columns.stated.get(key) and looks.is_date(columns.sample(key)):
            raise DataError(
                f"{columns.name}: column {columns.read_from[key]} holds dates, and so cannot be "
                f"{key}. Give the right position, as in --set data.columns.{key}=3"
            )
    times = [
        c
        for c in columns.free
        if looks.is_time(columns.sample(c)) and (isinstance(c, int) or columns.varies(c))
    ]
    # The time of a click is blank for a skip, and so is the outcome.
    clicks = [
        c for c in times if plain(c) in RESPONSE_TIMES.split() and (columns.sample(c) == "").any()
    ]
    if (
        clicks
        and columns.is_open("watched")
        and (len(times) > 1 or "timestamp" in columns.read_from)
    ):
        columns.take("watched", clicks[0])
        times.remove(clicks[0])
    if "timestamp" not in columns.read_from:
        columns.only_one("timestamp", times, "the time")
        columns.by_name("timestamp", RESPONSE_TIMES)
    elif times and not columns.stated.get("timestamp"):
        found = columns.sample("timestamp")
        if looks.is_number(found) and not looks.is_time(found):  # it may be a duration
            columns.ask("timestamp", [*times, columns.read_from["timestamp"]], "the time")
    if "timestamp" in columns.read_from:
        _join_day_and_clock(columns)


def _join_day_and_clock(columns: "_Columns") -> None:
    found = columns.sample("timestamp")
    is_clock = looks.is_clock(found)
    fits = looks.is_day if is_clock else looks.is_clock
    others = [
        column for column in columns.free
        if re.search(r"^\d|date|day|time|hour|clock", plain(column)) and fits(columns.sample(column))
    ]  # fmt: skip
    if len(others) == 1 and (is_clock or looks.is_day(found)):
        ours, other = (parsing.as_text(columns.cells[name]) for name in ("timestamp", others[0]))
        columns.cells["timestamp"] = (
            other + " " + ours if is_clock else ours + " " + other
        ).str.strip()
        columns.use_up(others[0])
    elif is_clock:
        raise DataError(
            f"{columns.name}: '{columns.read_from['timestamp']}' holds times of day with no date. "
            "Name a column of dates in data.columns.timestamp, or go without times by "
            "--set data.columns.timestamp="
        )


def _find_outcome(columns: "_Columns") -> None:
    def is_response(cells: pd.Series) -> bool:
        listed = plain(cells.name) in CLICKED_NAMES.split() or looks.is_list(cells)
        return looks.is_flag(cells) or looks.is_count(cells) or listed

    columns.by_name("watched", USUAL_NAMES["watched"], is_response)
    if slates.are_slates(columns.cells):
        columns.by_name("watched", USUAL_NAMES["watched"] + " clicks")
    columns.by_name("event", USUAL_NAMES["event"], lambda cells: cells[cells != ""].nunique() > 1)
    kinds = [
        c for c in columns.free if looks.is_event_type(columns.sample(c)) and columns.varies(c)
    ]
    columns.only_one("event", kinds, "the type of event")
    is_bare = not {"rating", "event"} & set(columns.read_from)
    if is_bare:
        columns.by_name("watched", LABELS, looks.is_flag)

    def may_be_outcome(column: Name) -> bool:
        cells, name = columns.sample(column), plain(column)
        two_valued = cells.nunique() == 2
        named = re.search(RESPONSE_WORDS, name) or name in LABELS.split()
        fits = (
            (two_valued or looks.is_count(cells))
            if named
            else is_bare and two_valued and looks.is_flag(cells)
        )
        return name in USUAL_NAMES["watched"].split() or bool(fits and columns.varies(column))

    if columns.is_open("watched") and (doubtful := list(filter(may_be_outcome, columns.free))):
        cells = columns.sample(doubtful[0])
        in_words = cells[cells != ""].nunique() == 2 and not (
            looks.is_flag(cells) or looks.is_number(cells)
        )
        if not in_words:
            columns.ask("watched", doubtful, "whether the user responded to an item that was shown")
        elif columns.is_open("event"):
            columns.ask("event", doubtful, "the type of event")


class _Columns:
    """A table's columns, while they are given their roles."""

    def __init__(self, table: pd.DataFrame, stated: Mapping[str, Name]) -> None:
        self.cells, self.stated, self.name = table.copy(deep=False), stated, table.attrs["name"]
        self.read_from: dict[str, Name] = dict(table.attrs["read_from"])
        self.unused: list[Name] = list(table.attrs["unused"])
        self.free = [column for column in table if column not in self.read_from]
        # A row with no item, such as one of totals or of units, says nothing of a column.
        some = np.arange(0, len(table), len(table) // looks.SAMPLE + 1)
        has_item = (parsing.as_text(table["item_id"].iloc[some]) != "").to_numpy()
        self._rows = some[has_item] if has_item.any() else some
        self._spare = cache(lambda column: looks.sample(table[column].iloc[self._rows]))

    def is_open(self, role: str) -> bool:
        return role not in self.read_from and self.stated.get(role) != ""

    def sample(self, column: Name) -> pd.Series:
        if column in self.free:
            return self._spare(column)
        return looks.sample(self.cells[column].iloc[self._rows])

    def varies(self, column: Name) -> bool:
        """Whether it describes the event, and not the user or the item, as a birthday would."""
        first = self.cells.iloc[: 10 * looks.SAMPLE]
        cells = parsing.as_text(first[column])
        return all(
            not (ids := first[key].astype(TEXT)).duplicated().any()
            or cells.groupby(ids).nunique().max() > 1
            for key in ("user_id", "item_id")
        )

    def use_up(self, column: Name) -> pd.Series:
        self.free.remove(column)
        self.unused.remove(column)
        return self.cells.pop(column)

    def take(self, role: str, column: Name) -> None:
        cells = self.use_up(column)
        self.free = [other for other in self.free if other != role]
        self.cells[role], self.read_from[role] = cells, column

    def by_name(self, role: str, names: str, fits: Fits = lambda _: True) -> None:
        named = [column for name in names.split() for column in self.free if plain(column) == name]
        if self.is_open(role) and (fitting := [c for c in named if fits(self.sample(c))]):
            self.take(role, fitting[0])

    def only_one(self, role: str, fitting: Sequence[Name], what: str) -> None:
        if self.is_open(role) and len(fitting) > 1:
            self.ask(role, fitting, what)
        if self.is_open(role) and fitting:
            self.take(role, fitting[0])

    def ask(self, role: str, columns: Sequence[Name], what: str) -> None:
        listed = " or ".join(f"'{column}'" for column in columns[:8])
        raise DataError(
            f"{self.name}: does the column {listed} hold {what}? If so, name it, as in "
            f"--set 'data.columns.{role}={columns[0]}'. If not, add --set data.columns.{role}="
        )

    def table(self) -> pd.DataFrame:
        table = self.cells.drop(columns=[column for column in self.free if column in ROLES])
        table.attrs = self.cells.attrs | {"read_from": self.read_from, "unused": self.unused}
        return table
