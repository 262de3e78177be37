"""When things happened, on the log's clock: the length of a day, and the dates of items and users."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from recsandbox.data.events import Events
from recsandbox.data.readers import parsing
from recsandbox.data.readers.columns import USUAL_NAMES, plain
from recsandbox.support.errors import DataError, suggest

UNITS = {"days": 1, "hours": 24, "seconds": 86_400, "milliseconds": 86_400_000}
ITEM_DATES = ("available_from", "available_until")
_NEVER = r"(^|[/ -]|\.\d\d?\.)[2-9]999\b"
"""Years that stand for never. They are read as 2261, the last that pandas 2 can hold."""


@dataclass(eq=False)
class Dates:
    """What a platform would know of its items and users, as times in the log's unit. NaN is unknown."""

    one_clock: bool
    """Whether one moment divides what is known from what is held out."""
    stated: np.ndarray
    """Two rows: when each item arrives and expires, by the item table."""
    first_item: np.ndarray
    first_user: np.ndarray
    """The first event of each, on one clock."""
    fault: str = ""
    """Why the item table's dates cannot be read. Only a timeline needs them."""

    @classmethod
    def unknown(cls, users: int, items: int) -> "Dates":
        """No dates at all."""
        return cls(
            False, np.full((2, items), np.nan), np.full(items, np.nan), np.full(users, np.nan)
        )

    @classmethod
    def of(
        cls, parts: Sequence[Events], day_length: float, columns: Mapping[str, str],
        date_format: str | None, is_global: bool,
    ) -> "Dates":  # fmt: skip
        """The dates of these events, whose last part is test. `columns` are the item table's, by role."""
        times = [part.numbers("timestamp") for part in parts]
        known, table = np.concatenate(times[:-1]), parts[0].catalogue.table
        found = cls.unknown(len(parts[0].user_ids), len(table))
        # Ready-made parts may have been cut at one moment too, with the sessions that ran over it whole.
        later = (times[-1] > np.fmax.reduce(known)).sum()
        found.one_clock = is_global or bool(later > 0.95 * len(times[-1]))
        for part, time in zip(parts, times, strict=True) if found.one_clock else ():
            np.fmin.at(found.first_item, part.item, time)
            np.fmin.at(found.first_user, part.user, time)
        try:
            for role, column in columns.items():
                found.stated[ITEM_DATES.index(role)] = _times(
                    table[column], role, day_length, np.fmax.reduce(known) >= 1e8, date_format
                )
        except DataError as error:
            found.fault = str(error)
        return found


def day_length(times: np.ndarray, unit: str | None = None) -> float:
    """How many of these times' units make a day, or NaN if they do not say."""
    if unit:
        return UNITS[unit]
    if np.isnan(latest := np.fmax.reduce(np.abs(times), initial=np.nan)):
        return np.nan
    if latest >= 1e8:  # since 1970
        return UNITS["seconds"] * 1000.0 ** np.searchsorted([1e11, 1e14, 1e17], latest)
    # Seconds from the log's own start run far past any count of its rows or days.
    is_seconds = latest - np.nanmin(times) > 3 * max(UNITS["seconds"], len(times))
    return UNITS["seconds"] if is_seconds else np.nan


def date_columns(table: pd.DataFrame, stated: Mapping[str, str | int]) -> dict[str, str]:
    """The item table's columns of dates, by role. `stated` is `data.columns`."""
    found, columns = {}, {plain(column): column for column in table}
    for role in ITEM_DATES:
        names = [plain(stated[role])] if role in stated else USUAL_NAMES[role].split()
        if name := next((name for name in names if name and name in columns), None):
            found[role] = columns[name]
        elif stated.get(role):
            hint = suggest(str(stated[role]), list(map(str, table)))
            raise DataError(
                f"data.columns.{role}: the items have no column '{stated[role]}'. {hint}"
            )
    return found


def _times(
    cells: pd.Series, role: str, day: float, log_has_dates: bool, date_format: str | None
) -> np.ndarray:
    """An item table's column in the log's unit, of which a `day` has so many."""
    where = f"The item table's column '{cells.name}'"
    ignore = f"To go without it, add --set data.columns.{role}="
    if not pd.api.types.is_numeric_dtype(cells):
        cells = parsing.as_text(cells).replace(_NEVER, r"\g<1>2261", regex=True)
    try:
        times = parsing.as_times(cells, where, None)
    except DataError as error:
        if date_format is None:
            raise DataError(f"{error} {ignore}") from None
        times = parsing.as_times(cells, where, date_format)
    stated = times[~np.isnan(times)]
    if log_has_dates and ((stated >= 1000) & (stated <= 9999)).all():  # years
        years = pd.Series(np.minimum(times, 2261))
        times = parsing.as_times(years, where, "%Y") if len(stated) else times
    elif len(stated) and (np.isnan(day) or log_has_dates != (np.abs(stated).max() >= 1e8)):
        raise DataError(
            f"{where} and the log's times must both be dates, such as 2024-01-31. {ignore}"
        )
    if not log_has_dates:
        return times
    # By the median, since a far year stands for never.
    typical = np.median(np.abs(stated)) if len(stated) else 0
    return times * day / (UNITS["seconds"] * 1000.0 ** np.searchsorted([3e11, 3e14, 3e17], typical))
