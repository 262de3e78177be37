"""The items that can be recommended, and what is known of each apart from the log."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from recsandbox.data.text_columns import TEXT
from recsandbox.support.storage import digest

MOST_GENRES = 64
"""Only the commonest genres become features, so that free-form tags stay cheap."""


@dataclass(eq=False)
class Catalogue:
    """The items. Row `i` of `table` is item `i` in every array and matrix."""

    table: pd.DataFrame
    """item_id, title, genres (joined by |), description, and any other columns of the item file."""
    noun: str = "item"

    def __len__(self) -> int:
        return len(self.table)

    @cached_property
    def ids(self) -> pd.Index:
        """The user's own id of each item."""
        return pd.Index(self.table["item_id"])

    @cached_property
    def titles(self) -> list[str]:
        """Each item's title."""
        return self.table["title"].tolist()

    @cached_property
    def _genre_rows(self) -> pd.Series:
        names = self.table["genres"].str.split("|").explode()
        return names[names != ""]

    @cached_property
    def genre_names(self) -> list[str]:
        """The commonest genres, in alphabetical order."""
        counts = self._genre_rows.value_counts().sort_index()
        return sorted(counts.nlargest(MOST_GENRES).index)

    @cached_property
    def genres(self) -> np.ndarray:
        """Items × `genre_names`: 1 where the item has the genre."""
        columns = pd.Index(self.genre_names, dtype=object).get_indexer(self._genre_rows)
        flags = np.zeros((len(self), len(self.genre_names)), dtype=np.float32)
        flags[self._genre_rows.index[columns >= 0], columns[columns >= 0]] = 1
        return flags

    @cached_property
    def years(self) -> np.ndarray:
        """Each item's year, from a `year` column or a title such as "Heat (1995)"; else NaN."""
        years = pd.to_numeric(self.table["title"].str.extract(r"\((\d{4})\)\s*$")[0])
        if "year" in self.table:
            years = pd.to_numeric(self.table["year"], errors="coerce").fillna(years)
        return years.to_numpy(dtype=float, na_value=np.nan)

    @cached_property
    def digest(self) -> str:
        """A hash of its contents."""
        return digest(pd.util.hash_pandas_object(self.table.astype(TEXT)).to_numpy(), self.noun)
