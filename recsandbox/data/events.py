"""The table of events that lies under every log: what was shown or chosen, with repeats."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from recsandbox.data.catalogue import Catalogue
from recsandbox.data.text_columns import TEXT
from recsandbox.support import draws
from recsandbox.support.storage import digest


@dataclass(eq=False, repr=False)
class Events:
    """A row for each event, with its user and item as row numbers."""

    user_ids: pd.Index
    catalogue: Catalogue
    user: np.ndarray
    item: np.ndarray
    table: pd.DataFrame
    """`watched`; where known `timestamp`, `session_id`, `position`, `event`, `liked`, `rating`,
    `value`, `propensity` and `random`; and the user's other columns."""

    def __len__(self) -> int:
        return len(self.user)

    @property
    def watched(self) -> np.ndarray:
        """Whether the user responded. An event that is not watched is a skip."""
        return self.table["watched"].to_numpy()

    @property
    def has_times(self) -> bool:
        """Whether the events have times."""
        return "timestamp" in self.table

    @property
    def pairs(self) -> np.ndarray:
        """One number for each event's user and item, which sorts by user first."""
        return self.user.astype(np.int64) * len(self.catalogue) + self.item

    @property
    def liking_column(self) -> str:
        """The column that says what was liked. Ratings decide where there are any."""
        return "rating" if "rating" in self.table else "liked"

    def numbers(self, column: str) -> np.ndarray:
        """A column as floats, with NaN wherever it is unknown."""
        if column not in self.table:
            return np.full(len(self), np.nan)
        return self.table[column].to_numpy(float, na_value=np.nan)

    def take(self, mask: np.ndarray) -> Self:
        """The events that a mask selects."""
        table = self.table[mask].reset_index(drop=True)
        return replace(self, user=self.user[mask], item=self.item[mask], table=table)

    def frame(self) -> pd.DataFrame:
        """The events as a DataFrame, with the user's own ids."""
        ids = {"user_id": self.user_ids[self.user], "item_id": self.catalogue.ids[self.item]}
        return pd.concat([pd.DataFrame(ids), self.table], axis=1)

    @cached_property
    def digest(self) -> str:
        """A hash of its rows, in whatever order they come."""
        rows = self.pairs
        for name in self.table:
            cells = self.table[name]
            cells = cells.astype(TEXT) if cells.dtype == object else cells
            rows = draws.mix(
                rows, pd.util.hash_pandas_object(cells, index=False).to_numpy().view(np.int64)
            )
        return digest(list(self.table), int(rows.sum()))
