"""Picking the best items of each row of scores.

It is compiled because partitioning a masked copy in NumPy takes ten times as long.
"""

import numpy as np
from scipy import sparse

from recsandbox.support.jit import inline, kernel

HAS_NAN = -2
LANES = 128


def top_k(
    scores: np.ndarray,
    k: int,
    seen: sparse.csr_matrix,
    users: np.ndarray,
    also: np.ndarray | None = None,
) -> np.ndarray:
    """The best `k` columns of each row, best first, and the lower of equals first.

    Row `r` leaves out what `users[r]` has `seen`, the columns in `also[r]`, and scores of -inf.
    Where that leaves too few, -1 fills the rest. A row with a NaN is filled with `HAS_NAN`.
    """
    also = np.empty((len(users), 0), np.int32) if also is None else also
    return _top_k(np.ascontiguousarray(scores), k, seen.indptr, seen.indices, users, also)


@kernel
def _top_k(
    scores: np.ndarray,
    k: int,
    starts: np.ndarray,
    seen: np.ndarray,
    users: np.ndarray,
    also: np.ndarray,
) -> np.ndarray:
    rows, columns = scores.shape
    best, kept = np.full((rows, k), -1, dtype=np.int32), np.empty(k, scores.dtype)
    allowed = np.full(-(-columns // LANES) * LANES, -np.inf, scores.dtype)
    peaks, places = np.empty(LANES, scores.dtype), np.empty(LANES, np.int32)
    for row in range(rows):
        for column in range(columns):
            allowed[column] = scores[row, column]
        for at in range(starts[users[row]], starts[users[row] + 1]):
            allowed[seen[at]] = -np.inf
        for at in range(also.shape[1]):
            if also[row, at] >= 0:
                allowed[also[row, at]] = -np.inf
        if _find_peaks(allowed, peaks, places):
            best[row] = HAS_NAN
            continue
        # At least k scores reach the k-th highest peak, so no lane below it need be read.
        floor, kept[:] = -np.inf, -np.inf
        for lane in range(LANES):
            floor = max(floor, peaks[lane] if places[lane] >= k else -np.inf)
        for lane in range(LANES):
            for column in range(lane, columns if peaks[lane] >= floor else 0, LANES):
                score = allowed[column]
                if score < floor or score == -np.inf:
                    continue
                place = k
                while place and (
                    score > kept[place - 1]
                    or (score == kept[place - 1] and column < best[row, place - 1])
                ):
                    place -= 1
                    if place + 1 < k:
                        kept[place + 1], best[row, place + 1] = kept[place], best[row, place]
                if place < k:
                    kept[place], best[row, place] = score, column
    return best


@inline
def _find_peaks(scores: np.ndarray, peaks: np.ndarray, places: np.ndarray) -> bool:
    """Each lane's highest score, how many peaks reach it, and whether there is a NaN.

    A lane is every `LANES`-th column, so these loops have no branch, and vectorise.
    """
    nans, peaks[:], places[:] = np.int32(0), -np.inf, 0
    for start in range(np.uint64(0), np.uint64(len(scores)), np.uint64(LANES)):
        for lane in range(np.uint64(LANES)):
            score = scores[start + lane]
            nans |= np.int32(score != score)
            peaks[lane] = score if score > peaks[lane] else peaks[lane]
    for other in range(LANES):
        peak = peaks[other]
        for lane in range(LANES):
            places[lane] += np.int32(peak >= peaks[lane])
    return bool(nans)


def packed(items: np.ndarray, rng: np.random.Generator | None = None) -> np.ndarray:
    """Each row with its -1s last, and shuffled if there is an `rng`."""
    order = (items < 0) + (rng.random(items.shape) if rng else 0)
    return np.take_along_axis(items, np.argsort(order, axis=1, kind="stable"), axis=1)
