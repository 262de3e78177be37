"""Matrix factorisation by alternating least squares, from `implicit`."""

import numpy as np
from pydantic import PositiveFloat, PositiveInt

from recsandbox.data import matrices
from recsandbox.data.log import Log
from recsandbox.recommenders.factors import Dimensions, FactorModel
from recsandbox.recommenders.holdout import Holdout
from recsandbox.support import progress
from recsandbox.support.settings import Settings

FIRST_PENALTY = 40.0
SEARCH_SWEEPS = 4


class ALS(FactorModel):
    class Options(Settings):
        dim: Dimensions = 64
        """The length of each vector."""
        regularisation: PositiveFloat | None = None
        """By default the best of a few, on a slice held out of train."""
        alpha: PositiveFloat = 5
        """How much more an interaction counts than its absence."""
        epochs: PositiveInt = 10
        """Sweeps over users and items."""

    def learn(self, log: Log) -> tuple[np.ndarray, np.ndarray]:
        penalty = self.options.regularisation or self._search(Holdout(log, self.seed))
        return self._solve(log, penalty, self.options.epochs)

    def _solve(self, log: Log, penalty: float, sweeps: int) -> tuple[np.ndarray, np.ndarray]:
        dim, alpha = self.options.dim, self.options.alpha
        return matrices.alternating_least_squares(
            log.matrix, dim, penalty, alpha, sweeps, self.seed
        )

    def _search(self, holdout: Holdout) -> float:
        """Double or halve the penalty for as long as that helps."""
        scores: dict[float, float] = {}
        best = FIRST_PENALTY
        while len(scores) < 8:
            untried = [p for p in (best, best * 2, best / 2) if p not in scores]
            if not untried:
                break
            scores[untried[0]] = holdout.score(
                *self._solve(holdout.rest, untried[0], SEARCH_SWEEPS)
            )
            best = max(scores, key=scores.__getitem__)
            progress.report(len(scores), unit="settings tried")
        return best
