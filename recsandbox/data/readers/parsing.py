"""From the cells of a column to ids, numbers and times. What is ambiguous is refused."""

import re
import warnings
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api import types
from pandas.tseries.api import guess_datetime_format

from recsandbox.data.text_columns import TEXT
from recsandbox.support.errors import DataError

BLANKS = ["", "na", "n/a", "#n/a", "nan", "null", "none", "nat", "-", "\\n"]
_GROUPED = "-?\\d{1,3}((,\\d{3})+\\.|([. \xa0']\\d{3})+,|([ \xa0']\\d{3})+\\.)\\d+"
"""Thousands separators beside a decimal mark, where neither can be taken for the other."""
_THOUSANDS = re.compile(r"[ \xa0'.,](\d{3})(?=\D)")
FLAG_WORDS = dict.fromkeys(["true", "yes", "y", "t", "x"], "1") | dict.fromkeys(
    ["false", "no", "n", "f"], "0"
)


def as_text(cells: pd.Series) -> pd.Series:
    """Cells as trimmed text, empty where they are missing."""
    if (
        types.is_float_dtype(cells)
        and ((cells.dropna() % 1 == 0) & (cells.dropna().abs() < 2**63)).all()
    ):
        cells = cells.astype("Int64")  # one missing id turns a column of integers into floats
    return cells.astype(TEXT).fillna("").str.strip()


def as_ids(cells: pd.Series) -> pd.Series:
    """Ids as text. A column that was saved as floats, "7.0" throughout, is of whole numbers."""
    text = as_text(cells)
    if types.is_float_dtype(cells):
        exact_below = 2 ** (np.finfo(cells.to_numpy(na_value=np.nan).dtype).nmant + 1)
        _refuse_rounded(cells.name, text[(cells.abs() > exact_below).fillna(False)])
    elif text.head(100).str.contains(r"\.0$|[eE]\+").any():
        _refuse_rounded(cells.name, text[text.str.fullmatch(r"-?(\d{17,}\.0|\d[.,]\d+[eE]\+\d\d)")])
        if text.str.fullmatch(r"(\d+\.0)?").all():
            return text.str.removesuffix(".0")
    return text


def _refuse_rounded(column: object, rounded: pd.Series) -> None:
    if len(rounded):
        raise DataError(
            f"{column} holds ids such as {rounded.iloc[0]} as decimal numbers, which have lost their "
            "last digits. Export the column again as text or as whole numbers."
        )


def encode_ids(cells: pd.Series, were_text: bool) -> tuple[np.ndarray, pd.Index]:
    """A row number for each cell, and the sorted ids that the numbers stand for.

    A text file has no types, so its ids become integers if every one prints back unchanged.
    """
    codes, ids = pd.factorize(cells)
    if not were_text and ids.str.fullmatch(r"(0|-?[1-9][0-9]{0,18})").all():
        with suppress(OverflowError, ValueError):
            ids = ids.astype(np.int64)
    order = ids.argsort()
    return np.argsort(order).astype(np.int32)[codes], ids[order]


def find_ids(cells: pd.Series, ids: pd.Index) -> np.ndarray:
    """The row of each cell among `ids`, or -1."""
    return ids.astype(TEXT).get_indexer(as_ids(cells))


def as_numbers(cells: pd.Series, where: str) -> np.ndarray:
    """Numbers with a decimal point or comma; NaN for a blank."""
    if (numbers := _plain_numbers(cells)) is not None:
        return numbers
    codes, spellings = pd.factorize(as_text(cells))
    spelled = pd.Series(spellings)
    grouped = spelled.str.fullmatch(_GROUPED)
    spelled = spelled.mask(grouped, spelled[grouped].map(lambda text: _THOUSANDS.sub(r"\1", text)))
    commas = spelled[spelled.str.contains(",")]
    if len(commas) and commas.str.fullmatch(r"-?[1-9]\d{0,2}(,\d{3})+").all():
        raise DataError(
            f"{where}: '{commas.iloc[0]}' may hold a decimal comma or a thousands separator. "
            "Save the column as plain numbers."
        )
    parsed = pd.to_numeric(spelled.str.replace(",", "."), errors="coerce").astype(float)
    wrong = spelled[~np.isfinite(parsed) & ~spelled.str.lower().isin(BLANKS)]
    if len(wrong):
        raise DataError(f"{where}: '{wrong.iloc[0][:60]}' is not a number. Mend or empty the cell.")
    return parsed.to_numpy()[codes]


def as_flags(cells: pd.Series, where: str) -> np.ndarray:
    """1 for yes, true, a time or a number above 0; 0 for no, false or any other number; NaN for a blank."""
    codes, values = pd.factorize(cells, use_na_sentinel=False)
    text = as_text(pd.Series(values)).str.lower().replace(FLAG_WORDS)
    try:
        numbers = as_numbers(text.mask(text.str.contains(r"\d[-/:]\d"), "1"), where)
    except DataError:
        raise DataError(
            f"{where} holds words that are not yes and no. Write 1 and 0 there, or name it as "
            "data.columns.event instead."
        ) from None
    return np.where(np.isnan(numbers), np.nan, numbers > 0)[codes]


def as_typed(cells: pd.Series) -> pd.Series:
    """A text column as numbers if all of its cells are plain ones, or else as categories.

    Long ids and `007` stay text.
    """
    if not isinstance(cells.dtype, pd.StringDtype):
        return cells
    codes, distinct = pd.factorize(cells, use_na_sentinel=False)
    text = as_text(pd.Series(distinct))
    if text.str.fullmatch(r"(0|-?[1-9]\d{0,17})").all():
        return pd.Series(text.to_numpy(np.int64)[codes], cells.index)
    numbers = None
    may_be_lists = text.str.fullmatch(r"[\d,]*,\d+").any() and not cells.attrs.get("decimal_comma")
    if not (may_be_lists or text.str.match(r"0\d").any()):
        with suppress(DataError):
            numbers = as_numbers(text, "")
    if numbers is None or (np.abs(numbers) > 2**53).any():
        rows, names = pd.factorize(text.mask(text == ""), sort=True)
        return pd.Series(pd.Categorical.from_codes(rows[codes], names), cells.index)
    return pd.Series(numbers[codes], cells.index)


def in_one_unit(times: list[np.ndarray]) -> list[np.ndarray]:
    """These times as they are or, if some count seconds and some thousandths, all as seconds."""
    units = [1000.0 ** np.searchsorted([1e11, 1e14, 1e17], np.nan_to_num(each)) for each in times]
    used = [unit[each > 1e8] for each, unit in zip(times, units, strict=True)]
    if len({end for unit in used if len(unit) for end in (unit.min(), unit.max())}) < 2:
        return times
    return [each / unit for each, unit in zip(times, units, strict=True)]


def as_times(cells: pd.Series, where: str, date_format: str | None) -> np.ndarray:
    """Numbers as they are, and dates as seconds since 1970, also if written as 20240131; NaN for a blank."""
    times = _times(cells, where, date_format)
    latest = np.fmax.reduce(times, initial=0)
    for size, spelling in ((1e4, "%Y%m%d"), (1e10, "%Y%m%d%H%M%S")):
        if (
            date_format is None
            and 1900 * size < np.fmin.reduce(times, initial=latest) <= latest < 1e4 * size
        ):
            codes, distinct = pd.factorize(times, use_na_sentinel=False)
            text = pd.Series(distinct).map("{:.14g}".format)
            dates = _seconds(pd.to_datetime(text, format=spelling, errors="coerce", utc=True))
            if (np.isnan(dates) == np.isnan(distinct)).all():
                return dates[codes]
    return times


def _times(cells: pd.Series, where: str, date_format: str | None) -> np.ndarray:
    if types.is_datetime64_any_dtype(cells):
        return _seconds(pd.to_datetime(cells, utc=True))
    if date_format is None and (numbers := _plain_numbers(cells)) is not None:
        return numbers
    codes, spellings = pd.factorize(as_text(cells))
    spelled = pd.Series(spellings).mask(spellings.str.lower().isin(BLANKS))
    spelled = spelled if date_format else spelled.str.removesuffix(" UTC")
    written = spelled.dropna()
    if date_format is None and written.str.fullmatch(r"-?\d+([.,]\d+)?([eE]\+?\d+)?").all():
        return as_numbers(cells, where)
    readings, unread = [], written
    for spelling in [date_format] if date_format else _date_formats(written.iloc[0]):
        dates = pd.to_datetime(spelled, format=spelling, errors="coerce", utc=True)
        unread = min(unread, spelled[dates.isna()].dropna(), key=len)
        if dates.count() == len(written):
            readings.append(_seconds(dates))
    if not readings:
        raise DataError(
            f"{where}: cannot read the time '{unread.iloc[0][:60]}'. Spell all times alike, as in "
            "2024-01-31 18:30, or set data.date_format."
        )
    if not all(np.array_equal(readings[0], other, equal_nan=True) for other in readings):
        raise DataError(
            f"{where}: dates such as '{written.iloc[0]}' may start with the day or the month. "
            "Set data.date_format, for example to '%d/%m/%Y'."
        )
    return readings[0][codes]


def _plain_numbers(cells: pd.Series) -> np.ndarray | None:
    with suppress(pa.ArrowException):
        numbers = pa.array(cells).cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        return None if np.isinf(numbers).any() else numbers
    return None


def _date_formats(example: str) -> list[str]:
    if example[:4].isdigit() and example[4:5] == "-":
        return ["ISO8601"]
    with warnings.catch_warnings(action="ignore"):  # pandas warns when only one order can fit
        guess = guess_datetime_format(example)
    if guess and (guess.startswith("%Y") or "%m" not in guess):
        return [guess] if "%m" in guess else ["mixed"]
    if guess:
        return [guess, guess.replace("%d", "\0").replace("%m", "%d").replace("\0", "%m")]
    days = [f"%{a}{mark}%{b}{mark}%{y}" for a, b in ("dm", "md") for mark in "/.-" for y in "yY"]
    clocks = ["", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p"]
    spellings = [day + clock for day in [*days, "%d-%b-%y"] for clock in clocks]
    spellings.append("%a %b %d %H:%M:%S %z %Y")  # Goodreads and Twitter
    return [s for s in spellings if pd.notna(pd.to_datetime(example, format=s, errors="coerce"))]


def _seconds(dates: pd.Series) -> np.ndarray:
    return (dates - pd.Timestamp(0, unit="s", tz="UTC")).dt.total_seconds().to_numpy(dtype=float)
