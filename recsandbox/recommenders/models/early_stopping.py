"""A slice of train that a model sets aside, to judge for itself when it is good."""

import numpy as np

from recsandbox.data import linalg, topk
from recsandbox.data.log import Log
from recsandbox.data.split import cut
from recsandbox.support import draws

SHARE = 0.1
MOST_USERS = 2000
DEPTH = 50
"""Deeper than a session goes, which steadies the score on small logs."""


class Holdout:
    """A tenth of each history, hidden from the `rest`.

    It is the same under every training seed. Another slice would stop the training elsewhere, and
    make two seeds of one model differ as much as two models do.
    """

    def __init__(self, log: Log) -> None:
        self.rest, self.hidden = cut(log, (1 - SHARE, SHARE), log.precedes_held_out, 1)
        if not len(self.hidden):  # nobody has enough rows for a tenth of them to be one
            self.rest, self.hidden = cut(log, (0.5, 0.5), log.precedes_held_out, 1)
        judged = np.flatnonzero(self.hidden.activity)
        self.users = np.sort(draws.generator(0, "holdout").permutation(judged)[:MOST_USERS])

    def score(self, user_vectors: np.ndarray, item_vectors: np.ndarray) -> float:
        """Recall of the hidden rows, with hits discounted by their rank."""
        total, discount = 0.0, 1 / np.log2(np.arange(DEPTH) + 2)
        for block in linalg.blocks(len(self.users), len(item_vectors)):
            users = self.users[block]
            top = topk.top_k(user_vectors[users] @ item_vectors.T, DEPTH, self.rest.matrix, users)
            hits = self.hidden.find(users[:, None], top) >= 0
            total += (hits @ discount / np.sqrt(self.hidden.activity[users])).sum()
        return total / max(len(self.users), 1)
