"""What a watch of each item is worth, such as its price."""

from contextlib import suppress

import numpy as np
import pandas as pd

from recsandbox.data.log import Log
from recsandbox.data.readers import parsing
from recsandbox.data.readers.columns import USUAL_NAMES, plain
from recsandbox.support.errors import DataError


def item_values(log: Log) -> np.ndarray | None:
    """Each item's mean `value` in the log's watches, or else in the item table; None if neither has any.

    An item that has none gets the median item's.
    """
    table = log.catalogue.table
    values = pd.Series(np.nan, table.index)
    watches = [
        pd.Series(events.numbers("value"), events.item)[events.watched]
        for events in log.sources
        if "value" in events.table
    ]
    if watches:
        values = values.fillna(pd.concat(watches).groupby(level=0).mean())
    for column in table:
        if plain(column) in USUAL_NAMES["value"].split():
            with suppress(DataError):  # a column of words holds no prices
                values = values.fillna(pd.Series(parsing.as_numbers(table[column], column)))
    return values.fillna(values.median()).to_numpy() if values.count() else None
