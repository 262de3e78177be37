"""How interest in an item falls with its age."""

import numpy as np

EDGES = np.unique(np.r_[0, 0.25, 0.5, np.geomspace(1, 4096, 25).round()])
"""The first age of each bin, in days."""
FEWEST_EVENTS = 30


def last_day_mean(rates: np.ndarray, ages: np.ndarray) -> np.ndarray:
    """The mean of a curve over the day up to each age, or over all of a life that is shorter."""
    ends = np.clip(np.nan_to_num(ages, nan=EDGES[-1]), 0.01, EDGES[-1])
    starts, totals = np.maximum(ends - 1, 0), np.r_[0, np.cumsum(rates[:-1] * np.diff(EDGES))]
    return (np.interp(ends, EDGES, totals) - np.interp(starts, EDGES, totals)) / (ends - starts)


def traffic_by_age(arrivals: np.ndarray, days: np.ndarray) -> np.ndarray:
    """Items × bins: how many of the events at these `days` came while each item had that age."""
    return np.diff(np.sort(days).searchsorted(arrivals[:, None] + np.r_[EDGES, np.inf]), axis=1)


def by_age(items: np.ndarray, ages: np.ndarray, size: int) -> np.ndarray:
    """Items × bins: how many of these events each item had at that age."""
    cells = items.astype(np.int64) * len(EDGES) + np.maximum(
        EDGES.searchsorted(ages, side="right") - 1, 0
    )
    return np.bincount(cells, minlength=size * len(EDGES)).reshape(size, -1)


def curve(events: np.ndarray, chances: np.ndarray) -> np.ndarray:
    """For each bin, an item's rate of `events` to `chances` as a share of its rate at its best age.

    Each item is compared with itself. The curve is flat unless interest falls by half or more.
    """
    rates, found = np.ones(len(EDGES)), events.sum(axis=0)
    for _ in range(30):
        expected = events.sum(axis=1) / np.maximum(chances @ rates, 1e-9) @ chances
        rates = (found + 0.5) / (expected + 0.5)
    # A bin that cannot be measured takes the value of the nearest that can.
    known = np.flatnonzero(np.maximum(found, expected) >= FEWEST_EVENTS)
    if len(known) < 2 or found.max() < FEWEST_EVENTS:
        return np.ones(len(EDGES))
    rates = np.interp(np.arange(len(EDGES)), known, rates[known] / rates[known].max())
    best = int(rates.argmax())
    rates[best:] = np.maximum.accumulate(rates[best:][::-1])[::-1]
    return rates if rates[-1] <= 0.5 else np.ones(len(EDGES))
