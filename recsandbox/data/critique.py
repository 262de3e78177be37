"""What a person says is wrong with a list. Agents make critiques, and recommenders take them."""

from typing import Literal, NamedTuple

import numpy as np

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
    sides = []
    for items in (wanted, shown):
        totals = (attributes[items] * (items >= 0)[..., None]).sum(axis=1)
        years = np.divide(
            totals[:, -2], totals[:, -1], out=np.full(len(items), np.nan), where=totals[:, -1] > 0
        )
        sides.append(
            np.c_[totals[:, :-2] / np.maximum((items >= 0).sum(axis=1), 1)[:, None], years]
        )
    names, critiques = catalogue.genre_names, []
    for *genres, years in (sides[0] - sides[1]).tolist():
        most, least = max(genres, default=0), min(genres, default=0)
        critiques.append(
            Critique(
                more=names[genres.index(most)] if most >= NOTICEABLE_SHARE else None,
                less=names[genres.index(least)] if least <= -NOTICEABLE_SHARE else None,
                era="newer"
                if years > NOTICEABLE_YEARS
                else "older"
                if years < -NOTICEABLE_YEARS
                else None,
            )
        )
    return critiques
