"""Matrix maths that recommenders and agents share. Nothing here is dense in users × items."""

import warnings
from collections.abc import Iterator

import numpy as np
from scipy import sparse

from recsandbox.support.threads import one_blas_thread

CELLS_AT_ONCE = 1 << 20
"""How many scores are held at a time: few enough to stay in the processor's cache."""


def blocks(rows: int, columns: int, cells: int = CELLS_AT_ONCE) -> Iterator[slice]:
    """Slices of the rows of a matrix of this shape, each with at most about `cells` cells."""
    step = max(cells // max(columns, 1), 1)
    return (slice(start, start + step) for start in range(0, rows, step))


def unit_rows(vectors: np.ndarray) -> np.ndarray:
    """The vectors, each scaled to length 1."""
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

    if not matrix.nnz:
        return np.zeros((matrix.shape[1], rank), np.float32)
    found = min(rank, *matrix.shape)
    with one_blas_thread():  # the factors are thin, and threads only contend for them
        _, values, vectors = randomized_svd(matrix, found, n_iter=3, random_state=seed % 2**32)
    vectors[values < 1e-5 * values[0]] = 0
    return np.pad(vectors.T, ((0, 0), (0, rank - found)))


def ridge_by_row(targets: sparse.csr_matrix, features: np.ndarray, penalty: float) -> np.ndarray:
    """For each row, ridge weights that predict its entries from their columns' features."""
    dim = features.shape[1]
    features = features.astype(np.float32)
    first, second = np.triu_indices(dim)  # a Gram matrix is symmetric, so only half is summed
    outer, places = (
        np.ascontiguousarray(features[:, first] * features[:, second]),
        np.empty((dim, dim), int),
    )
    places[first, second] = places[second, first] = np.arange(len(first))
    weights = np.empty((targets.shape[0], dim), dtype=np.float32)
    for block in blocks(targets.shape[0], dim * dim):
        rows = targets[block]
        present = sparse.csr_matrix(
            (np.ones_like(rows.data), rows.indices, rows.indptr), rows.shape
        )
        gram = (present @ outer)[:, places] + penalty * np.eye(dim, dtype=np.float32)
        weights[block] = np.linalg.solve(gram, (rows @ features)[..., None])[..., 0]
    return weights


def alternating_least_squares(
    matrix: sparse.csr_matrix, dim: int, penalty: float, alpha: float, sweeps: int, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """User and item factors from `implicit`."""
    from implicit.als import AlternatingLeastSquares

    with one_blas_thread(), warnings.catch_warnings(action="ignore"):
        model = AlternatingLeastSquares(
            dim, penalty, alpha, iterations=sweeps, use_gpu=False, random_state=seed
        )
        model.fit(matrix, show_progress=False)
    return model.user_factors, model.item_factors
