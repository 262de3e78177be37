"""Tying the return model to the log: under the baseline recommender, agents come as often as people did."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import optimize

from recsandbox.agents.returns.model import ReturnModel, SessionRows


@dataclass(eq=False)
class Anchored:
    """A `fitted` return model, and the sessions that some agents had with the baseline over `days`."""

    fitted: ReturnModel
    usual: SessionRows
    days: int

    @cached_property
    def model(self) -> ReturnModel:
        """The model that agents follow."""
        return self.with_effects(self.fitted.effects)

    @cached_property
    def one_error_off(self) -> list[ReturnModel]:
        """For each estimated effect, the model in which it is a standard error larger."""
        errors = self.fitted.errors
        return [
            self.with_effects(self.fitted.effects + step.reshape(errors.shape))
            for step in np.diag(errors.ravel())
            if step.any()
        ]

    def with_effects(self, effects: np.ndarray) -> ReturnModel:
        """The model with these effects, under which the baseline brings as many visits as with none."""
        moved = replace(self.fitted, effects=effects)
        shifts = moved.shift(self.usual)
        if not (effects.any() and np.isfinite(shifts).any()):
            return moved
        wanted = replace(moved, effects=0 * effects).redrawn(self.usual, self.days).sum()
        # These keep the mean wait, and the mean odds of quitting. Only the first is then refined.
        visiting, staying = -np.log(np.nanmean(np.exp(-shifts), axis=0))

        def surplus(offset: float) -> float:
            return (
                replace(moved, offsets=(offset, staying)).redrawn(self.usual, self.days).sum()
                - wanted
            )

        if surplus(visiting - 2) > 0 > surplus(visiting + 2):  # or there are too few visits to tell
            visiting = optimize.brentq(surplus, visiting - 2, visiting + 2, xtol=1e-3)
        return replace(moved, offsets=(visiting, staying))
