"""Finding a catalogue's items by the titles that people write."""

import re
import unicodedata
from collections import defaultdict

import numpy as np

from recsandbox.data.catalogue import Catalogue

_ARTICLES = "the|a|an|la|le|les|el|il|das|der|die"


class TitleIndex:
    """Items by title. "The Matrix (1999)" and "Matrix, The (1999)" are one film; a remake is another."""

    def __init__(self, catalogue: Catalogue, popularity: np.ndarray) -> None:
        self.years = catalogue.years
        self.items: dict[str, list[int]] = defaultdict(list)
        for item in np.argsort(-popularity, kind="stable").tolist():
            for name in _names(catalogue.titles[item]):
                self.items[name].append(item)

    def find(self, title: str) -> int | None:
        """The row of the most popular item with this title and about its year, or None."""
        year = re.search(r"\((\d{4})\)", title)
        namesakes = self.items.get(_names(title)[0], [])
        return next(
            (item for item in namesakes if not (year and abs(self.years[item] - int(year[1])) > 1)),
            None,
        )


def _names(title: str) -> list[str]:
    """The main title, and any others in brackets."""
    plain = (
        unicodedata.normalize("NFKD", title)
        .encode("ascii", "ignore")
        .decode()
        .lower()
        .replace("&", "and")
    )
    names = [name.strip() for name in re.split(r"[()]|a\.k\.a\.", re.sub(r"\(\d{4}\)", "", plain))]
    names = [re.sub(rf"^({_ARTICLES}) |, ({_ARTICLES})$|\W", "", name) for name in names]
    return [name for name in names if name] or [title]
