"""What follows what in a history: ridge regressions from the latest items to the next one."""

from typing import NamedTuple

import numpy as np
from scipy import linalg as dense
from scipy import sparse

from recsandbox.data import linalg
from recsandbox.data.history import RECENT, History
from recsandbox.support.jit import kernel

ENOUGH_ROWS, SAMPLED_ROWS = 1_500_000, 20_000
_AGES = 1 + np.arange(RECENT, dtype=np.float32)
WEIGHTS = np.stack([_AGES**-1.5 * (_AGES <= 3), _AGES**-0.4])
"""How much each of the latest items counts, in a short view of a history and in a long one."""
PENALTIES = (30, 300)
NEIGHBOURS = 6


class Transitions(NamedTuple):
    """Under each view, an item's chance of coming next is its output times the summed inputs."""

    inputs: np.ndarray
    """Items × rank."""
    outputs: np.ndarray
    """Views × items × rank."""

    @classmethod
    def fit(cls, history: History, rank: int, seed: int) -> "Transitions":
        """Learn from a history, or from the end of each user's if it is very long."""
        rows = np.arange(len(history))
        if len(rows) > ENOUGH_ROWS:
            rows = np.sort(np.argsort(history.later, kind="stable")[:ENOUGH_ROWS])
        inputs = _embeddings(history, rows, rank, seed)
        outputs = [
            _ridge(history, rows, inputs, weights[weights > 0], penalty)
            for weights, penalty in zip(WEIGHTS, PENALTIES, strict=True)
        ]
        return cls(inputs, np.stack(outputs))

    def reduced(self, view: int, rank: int, history: History) -> np.ndarray:
        """A view's inputs and outputs, stacked, at the lower `rank` that best keeps its predictions."""
        rows = np.arange(0, len(history), max(len(history) // SAMPLED_ROWS, 1))
        contexts = summed(self.inputs, history.before(history.user[rows], rows), WEIGHTS[view])
        basis, mixing = dense.qr(self.outputs[view], mode="economic")
        predicted = contexts @ mixing.T
        axes = dense.eigh(predicted.T @ predicted)[1][:, ::-1][:, :rank]
        return np.stack([self.inputs @ (mixing.T @ axes), basis @ axes])


@kernel
def summed(vectors: np.ndarray, items: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each row of `items`, the sum of their vectors times `weights`. A -1 ends the row."""
    total = np.zeros((len(items), vectors.shape[1]), np.float32)
    for row in range(len(items)):
        for place in range(min(len(weights), items.shape[1])):
            item, weight = items[row, place], weights[place]
            if item < 0 or weight == 0:
                break
            for column in range(vectors.shape[1]):
                total[row, column] += weight * vectors[item, column]
    return total


def _embeddings(history: History, rows: np.ndarray, rank: int, seed: int) -> np.ndarray:
    """An orthonormal basis in which items that are watched close together are alike."""
    size = history.source.shape[1]
    earlier = history.before(history.user[rows], rows, NEIGHBOURS)
    at, place = np.nonzero(earlier >= 0)
    near = sparse.csr_matrix(
        (1 / _AGES[place], (earlier[at, place], history.item[rows[at]])), (size, size)
    )
    near += near.T
    counts = np.asarray(near.sum(axis=1)).ravel()
    # The added share keeps rare items from taking up the spectrum.
    scale = (counts + counts.mean() / 4 + 1) ** -0.5
    scaled = (sparse.diags(scale) @ near @ sparse.diags(scale)).astype(np.float32)
    vectors = linalg.spectrum(scaled, min(rank, size), seed) * np.sqrt(scale)[:, None]
    return np.ascontiguousarray(dense.qr(vectors, mode="economic")[0], np.float32)


def _ridge(
    history: History, rows: np.ndarray, inputs: np.ndarray, weights: np.ndarray, penalty: float
) -> np.ndarray:
    gram, targets = penalty * np.eye(inputs.shape[1]), np.zeros(inputs.shape, np.float32)
    for block in linalg.blocks(len(rows), inputs.shape[1], cells=1 << 24):
        some = rows[block]
        context = summed(inputs, history.before(history.user[some], some, len(weights)), weights)
        came_next = sparse.csr_matrix(
            (np.ones(len(some), np.float32), history.item[some], np.arange(len(some) + 1)),
            (len(some), len(inputs)),
        )
        gram += context.T @ context
        targets += came_next.T @ context
    return targets @ dense.inv(gram).astype(np.float32)
