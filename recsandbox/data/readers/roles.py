"""What a log's further columns mean. Each is used, asked about, or listed as unused."""

from collections.abc import Callable, Mapping

import pandas as pd
from pandas.api import types

from recsandbox.data.readers import parsing, slates
from recsandbox.data.readers.columns import USUAL_NAMES, Name, plain
from recsandbox.data.readers.outcomes import USUAL_MEANINGS
from recsandbox.support.errors import DataError

BY_NAME = ("rating", "timestamp", "session_id", "event")
"""A usual name is enough for these. For the others, the cells must fit too."""
ROLES = (*BY_NAME, "watched", "liked", "position", "value", "propensity")
LABELS = ("label", "outcome", "response", "reward", "target", "y", "converted", "purchased")
"""Names that mean the outcome only if the column holds yes and no."""
SAMPLE = 20_000

_DATE = r"(\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/.]\w{1,3}[-/.](\d\d|\d{4}))([ T]\d.*)?"
_EPOCH = r"([6-9]\d{8}|[12]\d{9})(\d{3}){0,3}(\.\d+)?"
_CLOCK = r"\d\d?:\d\d(:\d\d(\.\d+)?)?( ?[apAP][mM])?"


def assign(table: pd.DataFrame, stated: Mapping[str, Name]) -> pd.DataFrame:
    """A log's table with every column that has a role under that role's name.

    `stated` is `data.columns`. A column whose role is in doubt raises a DataError that asks.
    """
    roles = _Roles(table, stated)
    roles.by_name("watched", USUAL_NAMES["watched"].split(), _is_response)
    roles.by_name("liked", USUAL_NAMES["liked"].split(), _is_flag)
    for role in ("position", "value", "propensity"):
        roles.by_name(role, USUAL_NAMES[role].split(), _is_number)
    roles.by_content("event", "the type of event", _is_event_type)
    roles.by_content(
        "timestamp", "the time", lambda cells: _is_time(cells) and roles.varies(cells.name)
    )
    roles.join_date_and_clock()
    if 3 in roles.free and roles.varies(3) and not _is_flag(roles.sample(3)):
        roles.by_name("rating", ["3"], _is_number)  # with no header: user, item, rating
    if "event" not in roles.read_from:
        if "rating" not in roles.read_from:
            roles.by_name("watched", list(LABELS), _is_flag)
        roles.ask_about_outcome()
    return roles.table()


class _Roles:
    def __init__(self, table: pd.DataFrame, stated: Mapping[str, Name]) -> None:
        self.cells, self.stated, self.name = table.copy(deep=False), stated, table.attrs["name"]
        self.read_from: dict[str, Name] = dict(table.attrs["read_from"])
        self.free = [column for column in table if column not in self.read_from]
        self.renamed: dict[Name, str] = {}

    def is_open(self, role: str) -> bool:
        return role not in self.read_from and self.stated.get(role) != ""

    def sample(self, column: Name) -> pd.Series:
        """The filled cells of some rows spread over the table, as lower-case text."""
        cells = self.cells[column].iloc[:: len(self.cells) // SAMPLE + 1]
        if types.is_datetime64_any_dtype(cells):
            cells = cells.dt.strftime("%Y-%m-%d")
        text = parsing.as_text(cells).str.lower()
        return text[~text.isin([*parsing.BLANKS, str(column).lower()])]

    def varies(self, column: Name) -> bool:
        """Whether it describes the event, and not the user or the item, as a birthday would."""
        first = self.cells.iloc[: 50 * SAMPLE]
        cells = first[column].astype("str")
        return all(
            not (ids := first[key].astype("str")).duplicated().any()
            or cells.groupby(ids).nunique().max() > 1
            for key in ("user_id", "item_id")
        )

    def take(self, role: str, column: Name) -> None:
        self.read_from[role], self.renamed[column] = column, role
        self.free.remove(column)

    def by_name(self, role: str, names: list[str], fits: Callable[[pd.Series], bool]) -> None:
        named = [column for name in names for column in self.free if plain(column) == name]
        fitting = [column for column in named if fits(self.sample(column))]
        if self.is_open(role) and fitting:
            self.take(role, fitting[0])
        elif self.is_open(role) and named and role == "watched" and names != list(LABELS):
            self.ask(role, named, "whether the user responded")

    def by_content(self, role: str, what: str, fits: Callable[[pd.Series], bool]) -> None:
        fitting = [c for c in self.free if self.is_open(role) and fits(self.sample(c))]
        if len(fitting) > 1:
            self.ask(role, fitting, what)
        if fitting:
            self.take(role, fitting[0])

    def join_date_and_clock(self) -> None:
        if "timestamp" in self.cells and _all(self.sample("timestamp"), _CLOCK):
            dates = [column for column in self.free if _all(self.sample(column), _DATE)]
            if len(dates) != 1:
                raise DataError(
                    f"{self.name}: '{self.read_from['timestamp']}' holds times of day with no "
                    "date. Name a column with both in data.columns.timestamp, or go without "
                    "times by --set data.columns.timestamp="
                )
            day, clock = (parsing.as_text(self.cells[c]) for c in (dates[0], "timestamp"))
            self.cells["timestamp"] = (day + " " + clock).str.strip()
            self.renamed[dates[0]] = ""
            self.free.remove(dates[0])

    def ask_about_outcome(self) -> None:
        """Beside ratings, only a column that is named like an outcome is in doubt."""
        rated = "rating" in self.read_from
        flags = [
            column for column in self.free
            if self.is_open("watched") and (plain(column) in LABELS or not rated)
            and _is_flag(cells := self.sample(column)) and cells.nunique() > 1 and self.varies(column)
        ]  # fmt: skip
        if flags:
            self.ask("watched", flags, "whether the user responded to an item that was shown")

    def ask(self, role: str, columns: list[Name], what: str) -> None:
        listed = " or ".join(f"'{column}'" for column in columns[:8])
        raise DataError(
            f"{self.name}: does the column {listed} hold {what}? If so, name it, as in "
            f"--set 'data.columns.{role}={columns[0]}'. If not, add --set data.columns.{role}="
        )

    def table(self) -> pd.DataFrame:
        joined = [column for column, role in self.renamed.items() if not role]
        clashing = [column for column in self.free if column in ROLES]
        table = self.cells.drop(columns=joined + clashing).rename(columns=self.renamed)
        unused = [column for column in self.cells.attrs["unused"] if column not in self.renamed]
        table.attrs = self.cells.attrs | {"read_from": self.read_from, "unused": unused}
        return table


def _all(cells: pd.Series, pattern: str) -> bool:
    return len(cells) > 0 and bool(cells.str.fullmatch(pattern, case=False).all())


def _is_flag(cells: pd.Series) -> bool:
    return _all(cells.replace(parsing.FLAG_WORDS), r"(-?1|0)([.,]0+)?")


def _is_number(cells: pd.Series) -> bool:
    try:
        return len(parsing.as_numbers(cells, "")) > 0
    except DataError:
        return False


def _is_response(cells: pd.Series) -> bool:
    """Yes and no, a count that may be 0, or the clicked ids of a slate."""
    is_count = _all(cells, r"\d+(\.0)?") and cells.isin(["0", "0.0"]).any()
    return (
        _is_flag(cells)
        or is_count
        or plain(cells.name) in slates.CLICKED_NAMES
        or _all(cells, r"\[.*\]")
    )


def _is_event_type(cells: pd.Series) -> bool:
    kinds = cells.unique()
    return 1 < len(kinds) <= 30 and 2 * sum(plain(k) in USUAL_MEANINGS for k in kinds) >= len(kinds)


def _is_time(cells: pd.Series) -> bool:
    name = plain(cells.name)
    may_count_seconds = (
        name.isdigit()
        or any(w in name for w in ("time", "date", "stamp", "epoch"))
        or name.endswith(("at", "ts"))
    )
    return _all(cells, _DATE) or (may_count_seconds and _all(cells, _EPOCH))
