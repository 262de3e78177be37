"""Finding a catalogue's genres in what people write."""

import re

import numpy as np

from recsandbox.data.catalogue import Catalogue

_OTHER_WORDS = {
    "animation": "animated|cartoon|disney|pixar|anime",
    "children": "kid|family|child|disney",
    "comedy": "comedies|funny|laugh|humou?r|rom.?com",
    "documentary": "documentaries",
    "horror": "scary|slasher|spooky|halloween",
    "musical": "music",
    "mystery": "mysteries|detective",
    "romance": "romantic|rom.?com|love stor|chick flick",
    "scifi": "sci.?fi|science fiction|space",
    "thriller": "suspense",
    "action": "super.?hero|marvel",
}


def genres_named(text: str, catalogue: Catalogue) -> np.ndarray:
    """1 for each of the catalogue's genres that the text speaks of."""

    def pattern(genre: str) -> str:
        other = _OTHER_WORDS.get(re.sub(r"'s$|\W", "", genre.lower()))
        return rf"\b({'|'.join(filter(None, [re.escape(genre.lower()), other]))})s?\b"

    return np.array(
        [bool(re.search(pattern(genre), text.lower())) for genre in catalogue.genre_names], float
    )
