"""Retrieving a user's own real choices that are most like an item."""

import numpy as np


def most_similar(vectors: np.ndarray, own: np.ndarray, item: int, count: int) -> np.ndarray:
    """The places in `own` of the `count` items whose `vectors` are nearest to `item`'s, nearest first."""
    return np.argsort(-(vectors[own] @ vectors[item]), kind="stable")[:count]
