"""What a person says is wrong with a list. Agents make critiques, and recommenders take them."""

from functools import cache
from typing import Literal, NamedTuple

import numpy as np
from scipy import sparse

from recsandbox.data.catalogue import Catalogue

WANTED = 10
"""A critique points from a list towards this many of a person's own best guesses."""
NOTICEABLE_SHARE, NOTICEABLE_YEARS = 0.1, 5


class Critique(NamedTuple):
    """A wish for more of one genre, less of another, and newer or older items."""

    more: str | None = None
    """A genre."""
    less: str | None = None
    era: Literal["newer", "older"] | None = None
    words: str = ""
    """A model's own sentence, if a model made it."""

    @property
    def sentence(self) -> str:
        """The critique in words: a model's own, or a template's."""
        wishes = [
            f"{how} {genre}" for how, genre in (("more", self.more), ("less", self.less)) if genre
        ]
        wishes += [f"something {self.era}"] * bool(self.era)
        return self.words or (
            f"I would like {', '.join(wishes)}." if wishes else "Show me others like these."
        )


def contrast(catalogue: Catalogue, wanted: np.ndarray, shown: np.ndarray) -> list[Critique]:
    """A critique for each row, of the attributes in which `shown` differs most from `wanted`."""
    attributes = np.c_[catalogue.genres, np.nan_to_num(catalogue.years), ~np.isnan(catalogue.years)]
    gaps = _means(attributes, wanted) - _means(attributes, shown)
    # The added column of zeros stands for no genre.
    genres, years = np.c_[gaps[:, :-1], np.zeros(len(gaps))], gaps[:, -1]
    genres[np.abs(genres) < NOTICEABLE_SHARE] = 0
    more = np.where(genres.max(axis=1) > 0, genres.argmax(axis=1), -1)
    less = np.where(genres.min(axis=1) < 0, genres.argmin(axis=1), -1)
    era = (years > NOTICEABLE_YEARS) + 2 * (years < -NOTICEABLE_YEARS)
    names, eras = (*catalogue.genre_names, None), (None, "newer", "older")
    critique = cache(lambda more, less, era: Critique(names[more], names[less], eras[era]))  # type: ignore[arg-type]
    return list(map(critique, more.tolist(), less.tolist(), era.tolist()))


def _means(attributes: np.ndarray, items: np.ndarray) -> np.ndarray:
    """Each row of items' share of each genre, and their mean year or NaN."""
    listed = items >= 0
    counts = listed.sum(axis=1)
    rows = sparse.csr_matrix(
        (np.ones(counts.sum()), items[listed], np.r_[0, counts.cumsum()]),
        (len(items), len(attributes)),
    )
    totals = rows @ attributes
    with np.errstate(invalid="ignore"):
        return np.c_[totals[:, :-2] / np.maximum(counts, 1)[:, None], totals[:, -2] / totals[:, -1]]
