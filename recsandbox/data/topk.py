"""Picking the best items of each row of scores.

It is compiled because partitioning a masked copy in NumPy takes ten times as long.
"""

import numpy as np
from scipy import sparse

from recsandbox.support.jit import inline, kernel

HAS_NAN = -2
FEWEST_LANES, LANE_LENGTH, HALVINGS = 128, 64, 10


def top_k(
    scores: np.ndarray,
    k: int,
    seen: sparse.csr_matrix | None = None,
    users: np.ndarray | None = None,
    also: np.ndarray | None = None,
) -> np.ndarray:
    """The best `k` columns of each row, best first, and the lower of equals first.

    Row `r` leaves out what `users[r]` has `seen`, the columns in `also[r]`, and scores of -inf.
    Where that leaves too few, -1 fills the rest. A row with a NaN is filled with `HAS_NAN`.
    """
    rows = len(scores)
    if seen is None or users is None:
        seen, users = sparse.csr_matrix((1, 1)), np.zeros(rows)
    also = np.empty((rows, 0)) if also is None else also
    # One type of index, or each would be compiled for.
    indices = (np.ascontiguousarray(x, np.int32) for x in (seen.indptr, seen.indices, users, also))
    lanes = FEWEST_LANES * -(-max(2 * k, scores.shape[1] // LANE_LENGTH, 1) // FEWEST_LANES)
    return _top_k(np.ascontiguousarray(scores), k, lanes, *indices)


@kernel
def _top_k(
    scores: np.ndarray,
    k: int,
    lanes: int,
    starts: np.ndarray,
    seen: np.ndarray,
    users: np.ndarray,
    also: np.ndarray,
) -> np.ndarray:
    rows, columns = scores.shape
    best, size = np.empty((rows, k), np.int32), -(-columns // lanes) * lanes
    allowed, peaks = np.empty(size, scores.dtype), np.empty(lanes, scores.dtype)
    found, buckets = np.empty(size + 1, np.int32), np.empty(size + 1, np.int32)
    counts, ordered = np.empty(size + 1, np.int32), np.empty(size + 1, np.int32)
    for column in range(columns, size):
        allowed[column] = -np.inf
    for row in range(rows):
        for column in range(columns):
            allowed[column] = scores[row, column]
        for at in range(starts[users[row]], starts[users[row] + 1]):
            allowed[seen[at]] = -np.inf
        for at in range(also.shape[1]):
            if also[row, at] >= 0:
                allowed[also[row, at]] = -np.inf
        has_nan = _find_peaks(allowed, peaks)
        count = 0 if has_nan else _gather(allowed, peaks, _floor(peaks, k), ordered, found)
        _sort_roughly(allowed, found, count, buckets, counts, ordered)
        for at in range(count):
            column, place = ordered[at], min(at, k)
            while place and allowed[column] > allowed[best[row, place - 1]]:
                if place < k:
                    best[row, place] = best[row, place - 1]
                place -= 1
            if place < k:
                best[row, place] = column
        for place in range(count, k):
            best[row, place] = HAS_NAN if has_nan else -1
    return best


@inline
def _find_peaks(scores: np.ndarray, peaks: np.ndarray) -> bool:
    """Note each lane's highest score, and return whether there is a NaN.

    A lane is every so-manyth column, so these loops have no branch, and vectorise.
    """
    nans, lanes = np.int32(0), np.uint64(len(peaks))
    for lane in range(lanes):
        peaks[lane] = -np.inf
    for start in range(np.uint64(0), np.uint64(len(scores)), lanes):
        for lane in range(lanes):
            score = scores[start + lane]
            nans |= np.int32(score != score)
            peaks[lane] = score if score > peaks[lane] else peaks[lane]
    return bool(nans)


@inline
def _floor(peaks: np.ndarray, k: int) -> float:
    """A score that at least `k` peaks reach, and few more, so that nothing below it need be read."""
    low, high, filled = np.inf, -np.inf, 0
    for peak in peaks:
        if peak > -np.inf:
            low, high, filled = min(low, peak), max(high, peak), filled + 1
    if filled < k:
        return -np.inf
    for _ in range(HALVINGS):
        middle, reach = low / 2 + high / 2, np.int32(0)
        for lane in range(len(peaks)):
            reach += np.int32(peaks[lane] >= middle)
        low, high = (middle, high) if reach >= k else (low, middle)
    return low


@inline
def _gather(
    scores: np.ndarray, peaks: np.ndarray, floor: float, lanes: np.ndarray, found: np.ndarray
) -> int:
    """Put the columns that reach `floor` in `found`, ascending, and return their number."""
    count = high = 0
    for lane in range(len(peaks)):
        lanes[high] = lane
        high += peaks[lane] >= floor
    for start in range(0, len(scores), len(peaks)):
        for at in range(high):
            column = np.uint64(start + lanes[at])
            found[np.uint64(count)] = column
            count += (scores[column] >= floor) & (scores[column] > -np.inf)
    return count


@inline
def _sort_roughly(
    scores: np.ndarray,
    found: np.ndarray,
    count: int,
    buckets: np.ndarray,
    counts: np.ndarray,
    ordered: np.ndarray,
) -> None:
    """A stable bucket sort of `found` into `ordered`, after which an insertion sort takes linear time."""
    low, high = np.inf, -np.inf
    for at in range(count):
        low, high, counts[at + 1] = min(low, scores[found[at]]), max(high, scores[found[at]]), 0
    counts[0] = 0
    for at in range(count):
        share = np.sqrt(
            (scores[found[at]] - low) / (high - low)
        )  # the best scores lie furthest apart
        buckets[at] = int((1 - share) * (count - 1)) if share < 1 else 0
        counts[buckets[at] + 1] += 1
    for at in range(count):
        counts[at + 1] += counts[at]
    for at in range(count):
        ordered[counts[buckets[at]]] = found[at]
        counts[buckets[at]] += 1


def packed(items: np.ndarray, rng: np.random.Generator | None = None) -> np.ndarray:
    """Each row with its -1s last, and shuffled if there is an `rng`."""
    order = (items < 0) + (rng.random(items.shape) if rng else 0)
    return np.take_along_axis(items, np.argsort(order, axis=1, kind="stable"), axis=1)
