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
        return [
            self.with_effects(self.fitted.effects + step)
            for step in np.diag(self.fitted.errors)
            if step.any()
        ]

    def with_effects(self, effects: np.ndarray) -> ReturnModel:
        """The model with these effects, under which the baseline brings as many visits as with none."""
        moved = replace(self.fitted, effects=effects, offset=0)
        shifts = moved.shift(self.usual)
        if not (effects.any() and np.isfinite(shifts).any()):
            return moved
        wanted = replace(moved, effects=0 * effects).redrawn(self.usual, self.days).sum()

        def surplus(offset: float) -> float:
            return replace(moved, offset=offset).redrawn(self.usual, self.days).sum() - wanted

        ends = np.nanmin(shifts), np.nanmax(shifts)
        if surplus(ends[0]) <= 0 or surplus(ends[1]) >= 0:  # too few visits to tell
            return replace(moved, offset=float(np.nanmean(shifts)))
        return replace(moved, offset=optimize.brentq(surplus, *ends, xtol=1e-3))
