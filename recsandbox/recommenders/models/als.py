"""Matrix factorisation by alternating least squares, from `implicit`."""

import numpy as np
from pydantic import PositiveFloat, PositiveInt
from scipy import sparse

from recsandbox.data import linalg
from recsandbox.data.log import Log
from recsandbox.recommenders.models.base import FactorModel, FactorOptions
from recsandbox.recommenders.models.early_stopping import Holdout
from recsandbox.support import progress

SEARCH_SWEEPS = 4


class ALS(FactorModel):
    """The `als` recommender: weighted matrix factorisation for implicit feedback."""

    class Options(FactorOptions):
        regularisation: PositiveFloat | None = None
        """By default the best of a few, on a slice held out of train."""
        alpha: PositiveFloat = 5
        """How much more an interaction counts than its absence."""
        epochs: PositiveInt = 10
        """Sweeps over users and items."""

    def learn(self, log: Log) -> tuple[np.ndarray, np.ndarray]:
        """Solve for the vectors, with the best of a few penalties unless one is given."""
        penalty = self.options.regularisation or self._search(Holdout(log))
        return self._solve(self._weighted(log), penalty, self.options.epochs)

    def _weighted(self, log: Log) -> sparse.csr_matrix:
        return log.weighted(log.recency_weights(self.options.recency))

    def _solve(
        self, matrix: sparse.csr_matrix, penalty: float, sweeps: int
    ) -> tuple[np.ndarray, np.ndarray]:
        dim, alpha = self.options.dim, self.options.alpha
        return linalg.alternating_least_squares(matrix, dim, penalty, alpha, sweeps, self.seed)

    def _search(self, holdout: Holdout) -> float:
        """Double or halve the penalty for as long as that helps."""
        scores: dict[float, float] = {}
        rest = self._weighted(holdout.rest)
        # The penalty removes what is weaker than itself, so it starts near the strength of noise.
        best = self.options.alpha / 2 * sum((rest.nnz / side) ** 0.5 for side in rest.shape)
        while len(scores) < 8:
            untried = [p for p in (best, best * 2, best / 2, best / 4) if p not in scores]
            if not untried:
                break
            scores[untried[0]] = holdout.score(*self._solve(rest, untried[0], SEARCH_SWEEPS))
            best = max(scores, key=scores.__getitem__)
            progress.report(len(scores), unit="settings tried")
        return best
