"""Matrix maths that recommenders and agents share. Nothing here is dense in users × items."""

import warnings
from collections.abc import Iterator

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

from recsandbox.support.jit import inline, kernel

CELLS_AT_ONCE = 1 << 20
"""How many scores are held at a time: few enough to stay in the processor's cache."""
HAS_NAN = -2
LANES = 128


def blocks(rows: int, columns: int, cells: int = CELLS_AT_ONCE) -> Iterator[slice]:
    step = max(cells // max(columns, 1), 1)
    return (slice(start, start + step) for start in range(0, rows, step))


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


def unit_rows(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)


def degree_scaled(matrix: sparse.csr_matrix, rows: float, columns: float) -> sparse.csr_matrix:
    """Each entry divided by its row's and its column's number of entries, to these powers."""
    per_row = np.diff(matrix.indptr)
    per_column = np.bincount(matrix.indices, minlength=matrix.shape[1])
    weights = np.repeat(np.maximum(per_row, 1.0) ** -rows, per_row)
    weights *= (np.maximum(per_column, 1.0) ** -columns)[matrix.indices]
    data = (matrix.data * weights).astype(np.float32)
    return sparse.csr_matrix((data, matrix.indices, matrix.indptr), shape=matrix.shape)


def spectrum(matrix: sparse.csr_matrix, rank: int, seed: int) -> np.ndarray:
    """Columns × `rank`: the leading singular vectors, padded with 0 where there are fewer."""
    from sklearn.utils.extmath import randomized_svd

    found = min(rank, *matrix.shape)
    with threadpool_limits(1, "blas"):  # the factors are thin, and threads only contend for them
        _, values, vectors = randomized_svd(matrix, found, n_iter=3, random_state=seed % 2**32)
    vectors[values < 1e-5 * values[0]] = 0
    return np.pad(vectors.T, ((0, 0), (0, rank - found)))


def ridge_by_row(targets: sparse.csr_matrix, features: np.ndarray, penalty: float) -> np.ndarray:
    """For each row, ridge weights that predict its entries from their columns' features."""
    dim = features.shape[1]
    features = features.astype(np.float32)
    outer = (features[:, :, None] * features[:, None, :]).reshape(len(features), -1)
    weights = np.empty((targets.shape[0], dim), dtype=np.float32)
    for block in blocks(targets.shape[0], dim * dim):
        rows = targets[block]
        present = sparse.csr_matrix(
            (np.ones_like(rows.data), rows.indices, rows.indptr), rows.shape
        )
        gram = (present @ outer).reshape(-1, dim, dim) + penalty * np.eye(dim, dtype=np.float32)
        weights[block] = np.linalg.solve(gram, (rows @ features)[..., None])[..., 0]
    return weights


def alternating_least_squares(
    matrix: sparse.csr_matrix, dim: int, penalty: float, alpha: float, sweeps: int, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """User and item factors from `implicit`."""
    from implicit.als import AlternatingLeastSquares

    with threadpool_limits(1, "blas"), warnings.catch_warnings(action="ignore"):
        model = AlternatingLeastSquares(
            dim, penalty, alpha, iterations=sweeps, use_gpu=False, random_state=seed
        )
        model.fit(matrix, show_progress=False)
    return model.user_factors, model.item_factors


def packed(items: np.ndarray, rng: np.random.Generator | None = None) -> np.ndarray:
    """Each row with its -1s last, and shuffled if there is an `rng`."""
    order = (items < 0) + (rng.random(items.shape) if rng else 0)
    return np.take_along_axis(items, np.argsort(order, axis=1, kind="stable"), axis=1)
