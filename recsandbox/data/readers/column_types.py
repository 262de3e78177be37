"""What a column looks like, judged on a sample of its filled cells as lower-case text."""

import re

import pandas as pd
from pandas.api import types

from recsandbox.data.readers import parsing
from recsandbox.data.readers.columns import plain
from recsandbox.data.readers.outcomes import USUAL_MEANINGS
from recsandbox.support.errors import DataError

SAMPLE = 20_000

_DAY = r"\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/. ](\d\d?|[a-z]{3})[-/. ](\d\d|\d{4})"
_DATE = rf"({_DAY})([ t]\d.*)?|[a-z]{{3}},? ([a-z]{{3}} \d\d?|\d\d? [a-z]{{3}}) .*\d{{4}}.*"
_NUMBERED_DAY = r"(19|20)\d\d[01]\d[0-3]\d"
_EPOCH = r"([6-9]\d{8}|[12]\d{9})(\d{3}){0,3}(\.\d+)?"
_CLOCK = r"\d\d?:\d\d(:\d\d(\.\d+)?)?( ?[ap]m)?"


def sample(cells: pd.Series) -> pd.Series:
    """Cells from all over a column as lower-case text, with a blank as an empty one."""
    cells = cells.iloc[:: len(cells) // SAMPLE + 1]
    if types.is_datetime64_any_dtype(cells):
        cells = cells.dt.strftime("%Y-%m-%d %H:%M")
    text = parsing.as_text(cells).str.lower()
    return text.mask(text.isin([*parsing.BLANKS, str(cells.name).lower()]), "")


def is_flag(cells: pd.Series) -> bool:
    """Yes and no, in any usual spelling."""
    return _all(cells.replace(parsing.FLAG_WORDS), r"(-?1|0)([.,]0+)?")


def is_count(cells: pd.Series) -> bool:
    """Whole numbers, some of them 0."""
    return _all(cells, r"\d+(\.0)?") and bool(cells.isin(["0", "0.0"]).any())


def is_list(cells: pd.Series) -> bool:
    """Lists in brackets."""
    return _all(cells, r"(?s)\[.*\]")


def is_number(cells: pd.Series) -> bool:
    """Numbers throughout."""
    try:
        return (cells != "").any() and len(parsing.as_numbers(cells, "")) > 0
    except DataError:
        return False


def is_event_type(cells: pd.Series) -> bool:
    """A few labels, of which a good part hold a word such as view or purchase."""
    kinds = cells[cells != ""].unique()
    words = [{plain(kind), *re.split(r"[\W_]", kind)} for kind in kinds[:31]]
    known = sum(not own.isdisjoint(USUAL_MEANINGS) for own in words)
    return 1 < len(kinds) <= 30 and 3 * known >= len(kinds)


def is_date(cells: pd.Series) -> bool:
    """Written dates, with or without a time of day."""
    return _all(cells, _DATE)


def is_day(cells: pd.Series) -> bool:
    """Written dates with no time of day."""
    return _all(cells, _DAY)


def is_clock(cells: pd.Series) -> bool:
    """Times of day with no date."""
    return _all(cells, _CLOCK)


def is_time(cells: pd.Series) -> bool:
    """Dates, or numbers that can be dates in a column whose name does not speak against it."""
    named = re.search(r"^\d+$|time|date|day|stamp|epoch|(at|ts)$", plain(cells.name))
    return is_date(cells) or bool(named and _all(cells, f"{_EPOCH}|{_NUMBERED_DAY}"))


def _all(cells: pd.Series, pattern: str) -> bool:
    filled = cells[cells != ""]
    return len(filled) > 0 and bool(filled.str.fullmatch(f"({pattern})").all())
