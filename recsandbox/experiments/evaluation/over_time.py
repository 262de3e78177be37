"""Outcomes over a timeline. They are for each agent and not each session, so that staying away counts."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from recsandbox.agents.population import Population
from recsandbox.agents.returns.anchoring import Anchored
from recsandbox.agents.returns.model import ReturnModel
from recsandbox.data.split import Knowledge
from recsandbox.environments.recorder import FAILED
from recsandbox.environments.schedule import WEEK
from recsandbox.experiments.evaluation.estimates import Estimate

PER_SESSION = {"total_likes": "n_like", "total_watches": "n_view", "total_value": "n_view"}
"""For each total, the metric of a session that shares its model's errors."""


@dataclass(eq=False)
class Outcomes:
    """What the `sessions` of a `population`, sorted by agent and day, add up to over `days` days."""

    sessions: pd.DataFrame
    population: Population
    days: int
    known: Knowledge
    returns: Anchored | None

    def totals(self, per_session: Mapping[str, Estimate]) -> dict[str, Estimate]:
        """Each metric over all days. Intervals cover the models of `per_session` and of returns."""
        found = {f"total_{name}": self._mean(amounts) for name, amounts in self._amounts.items()}
        others = [self.under(model) for model in self.returns.one_error_off] if self.returns else []
        for name, total in found.items():
            usual = per_session.get(PER_SESSION.get(name, ""))
            shared = usual.model * total.value / (usual.value or np.inf) if usual else []
            found[name] = replace(
                total, model=np.r_[shared, [each[name].value - total.value for each in others]]
            )
        return found | {"retention": self._retention(self.days)}

    def under(self, model: ReturnModel) -> dict[str, Estimate]:
        """The totals if the same sessions had brought agents back as another `model` says."""
        times = 1 + model.redrawn(self._columns, self.days) - self._redrawn
        return {
            f"total_{name}": self._mean(amounts * times) for name, amounts in self._amounts.items()
        }

    def on_day(self, day: int) -> dict[str, Estimate]:
        """What an agent did on a day, retention, the exit score, and the totals so far."""
        rows = self._columns["day"] == day
        felt = Estimate.of(
            self._columns["satisfaction"][rows], self._columns["user"][rows], self._size
        )
        so_far = {f"total_{name}": total for name, total in self.between(1, day).items()}
        return self.between(day, day) | {"retention": self._retention(day), "s_sat": felt} | so_far

    def between(self, first: int, last: int) -> dict[str, Estimate]:
        """An agent's likes, watches, value and visits from one day to another."""
        rows = np.flatnonzero((self._columns["day"] >= first) & (self._columns["day"] <= last))
        return {name: self._mean(amounts, rows) for name, amounts in self._amounts.items()}

    def _retention(self, day: int) -> Estimate:
        """The share of the users who were there at the start that visit in the week from this day."""
        agents, days, ahead = (self._columns[name] for name in ("agent_id", "day", "next_day"))
        # Past the last day there are no sessions, but each agent's next visit has been drawn.
        upcoming, is_last = self._first_visits.copy(), np.diff(agents, append=-1) != 0
        upcoming[agents[is_last]] = ahead[is_last]
        comes = (upcoming > self.days) & (upcoming < day + WEEK)
        comes[agents[(days >= day) & (days < day + WEEK)]] = True
        is_new = self.returns.model.arrivals[self._users] > 0 if self.returns else False
        return Estimate.of(
            np.where(is_new | self._has_failed, np.nan, comes), self._users, self._size
        )

    def _mean(self, amounts: np.ndarray, rows: np.ndarray | slice = slice(None)) -> Estimate:
        totals = np.bincount(self._columns["agent_id"][rows], amounts[rows], self.population.count)
        return Estimate.of(np.where(self._has_failed, np.nan, totals), self._users, self._size)

    @cached_property
    def _columns(self) -> dict[str, np.ndarray]:
        return {name: self.sessions[name].to_numpy() for name in self.sessions}

    @cached_property
    def _amounts(self) -> dict[str, np.ndarray]:
        columns = self._columns
        amounts = {"likes": columns["liked"]} if self.known.scale else {}
        amounts |= {"watches": columns["watched"]}
        amounts |= {} if self.known.values is None else {"value": columns["value"]}
        return amounts | {"visits": np.ones(len(self.sessions))}

    @cached_property
    def _redrawn(self) -> np.ndarray:
        """All 1, unless a subclass of the Mesa model chose the visitors."""
        assert self.returns
        return self.returns.model.redrawn(self._columns, self.days)

    @cached_property
    def _users(self) -> np.ndarray:
        return self.population.users_of(np.arange(self.population.count))

    @cached_property
    def _first_visits(self) -> np.ndarray:
        agents = np.arange(self.population.count)
        if not self.returns:
            return np.ones(len(agents), np.int32)
        return self.returns.model.first_visits(agents, self._users, self.days + WEEK)

    @cached_property
    def _has_failed(self) -> np.ndarray:
        failed = self._columns["agent_id"][self._columns["ended"] == FAILED]
        return np.bincount(failed, minlength=self.population.count) > 0

    @property
    def _size(self) -> int:
        return self.known.log.shape[0]
