"""How tastes move: features of an item and of what an agent remembers having just watched."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from recsandbox.data import linalg
from recsandbox.data.history import History
from recsandbox.data.transitions import WEIGHTS, Transitions, summed
from recsandbox.memory.records import Recent
from recsandbox.support import draws
from recsandbox.support.jit import inline, kernel

RANK, CONTENT_RANK = 112, 16
ENOUGH_ROWS, SCALE_PAIRS = 400_000, 20_000
CLEAR = 4
"""In standard errors."""


class Drift(NamedTuple):
    """Tables from which the features of any recent watches and any item can be read."""

    inputs: np.ndarray
    """Each item's vector of transitions, and then `CONTENT_RANK` numbers for its content."""
    outputs: np.ndarray

    @classmethod
    def fit(cls, history: History, content: np.ndarray, seed: int) -> "Drift":
        """Learn from a history, and a row of `content` for each item."""
        # Each weight rests on a few watches, and a small log would be learned by heart.
        rank = int(np.clip(len(history) ** 0.5 / 4, 16, RANK))
        inputs, outputs = Transitions.fit(history, rank, seed)
        centred = content - content[history.item].mean(axis=0)
        axes = np.linalg.eigh(centred.T @ centred)[1][:, ::-1][:, :CONTENT_RANK]
        described = np.pad(
            linalg.unit_rows(centred @ axes), ((0, 0), (0, CONTENT_RANK - axes.shape[1]))
        )
        # A ridge shrinks less as the log grows, and what is learned on a slice must hold for the whole.
        rows = draws.generator(seed, "drift").integers(len(history), size=(2, SCALE_PAIRS))
        recent = history.before(history.user[rows[0]], rows[0])
        for weights, vectors in zip(WEIGHTS, outputs, strict=True):
            follows = np.einsum(
                "rd,rd->r", summed(inputs, recent, weights), vectors[history.item[rows[1]]]
            )
            vectors *= 3 / max(np.maximum(follows, 0).mean(), 1e-9)
        return cls(np.hstack([inputs, described], dtype=np.float32), outputs)

    def read(self, recent: Recent, items: np.ndarray) -> np.ndarray:
        """A row of features for each item in each agent's row of `items`, given what it has just done."""
        return _read(self, recent, items, WEIGHTS)


@kernel
def _read(drift: Drift, recent: Recent, items: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each view: the log of how likely the item is to come next, and how alike it is."""
    inputs, outputs = drift
    found, rank = np.empty((items.size, 2 * len(weights)), np.float32), outputs.shape[2]
    for view in range(len(weights)):
        context = summed(inputs, recent.watches, weights[view])
        _offset_by_skips(context, inputs, recent, weights[view].sum())
        for at in range(len(items)):
            for slot in range(items.shape[1]):
                item, row = max(items[at, slot], 0), at * items.shape[1] + slot
                follows = alike = np.float32(0)
                for column in range(np.uint64(rank)):
                    follows += context[at, column] * outputs[view, item, column]
                for column in range(np.uint64(rank), np.uint64(inputs.shape[1])):
                    alike += context[at, column] * inputs[item, column]
                found[row, 2 * view] = np.log(max(follows, np.float32(0)) + np.float32(0.5))
                found[row, 2 * view + 1] = alike
    return found


@inline
def _offset_by_skips(
    context: np.ndarray, inputs: np.ndarray, recent: Recent, length: float
) -> None:
    """Move each context away from the session's skipped items, as far as watching them was expected to move it.

    A watch alone would make any list seem better the longer it is browsed. `length` is the view's total weight.
    """
    away = np.empty(inputs.shape[1], np.float32)
    for at in range(len(context)):
        left, total, away[:] = 1.0, 0.0, 0
        for place in range(recent.shown.shape[1]):
            item, chance = recent.shown[at, place], recent.skipped[at, place]
            if item < 0:
                continue
            if chance < 0:
                left *= 1 - 1 / length
            elif chance > 0:
                weight = np.float32(left * min(chance / (1 - chance), 1))
                total += float(weight)
                for column in range(len(away)):
                    away[column] += weight * inputs[item, column]
        for column in range(len(away) if total else 0):
            context[at, column] += total / length * context[at, column] - away[column]


def order_matters(history: History) -> bool:
    """Whether a user's consecutive items are clearly more alike than any two of theirs.

    Two items are alike by their genres, or as far as the other half of the users took them in turn.
    """
    log = history.source
    history = history.take(history.later < max(ENOUGH_ROWS // log.shape[0], 4))
    luck = draws.generator(0, "order").random(len(history))
    shuffled = history.item[np.argsort(history.user + luck)]
    rows = np.flatnonzero(history.later > 0)
    users, genres = history.user[rows], linalg.unit_rows(log.catalogue.genres)
    teaches = users % 2 == 0
    if not (log.has_times and teaches.any() and (~teaches).sum() > 1):
        return False
    pairs = history.item[rows[teaches]], history.item[rows[teaches] + 1]
    in_turn = sparse.csr_matrix((np.ones(teaches.sum()), pairs), (log.shape[1],) * 2)
    in_turn = linalg.degree_scaled(in_turn + in_turn.T, 0.5, 0.5)

    def likeness(items: np.ndarray) -> np.ndarray:
        first, second = items[rows], items[rows + 1]
        taken = np.asarray(in_turn[first, second]).ravel() * ~teaches
        return np.stack([taken, np.einsum("rg,rg->r", genres[first], genres[second])])

    excess = np.array(
        [np.bincount(users, each) for each in likeness(history.item) - likeness(shuffled)]
    )
    return bool((excess.sum(axis=1) > CLEAR * np.linalg.norm(excess, axis=1)).any())
