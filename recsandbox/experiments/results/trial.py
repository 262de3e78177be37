"""One recommender under one condition, and its stored results."""

from dataclasses import dataclass
from functools import cached_property
from math import ceil

import numpy as np
import pandas as pd

from recsandbox.agents.brains import brain_class
from recsandbox.agents.population import Population
from recsandbox.agents.response.model import ResponseModel
from recsandbox.agents.returns.anchoring import Anchored
from recsandbox.data.log import Log
from recsandbox.data.split import Split
from recsandbox.experiments.config.schema import Config
from recsandbox.experiments.evaluation import metrics
from recsandbox.experiments.evaluation.estimates import Estimate, pooled
from recsandbox.experiments.evaluation.model_error import model_errors
from recsandbox.experiments.evaluation.over_time import Outcomes
from recsandbox.experiments.evaluation.tally import Counts, Tally
from recsandbox.experiments.results.replicate import Replicate

SAMPLED_AGENTS, SAMPLED_IMPRESSIONS = 8000, 200_000


@dataclass(eq=False)
class Trial:
    """One `recommender` under one `condition`, with its results under each training seed."""

    recommender: str
    condition: str
    split: Split
    config: Config
    replicates: list[Replicate]
    cell: str = ""
    seeded: bool = False
    """Whether its results depend on a training seed."""
    method: str = ""
    """A key of all that the recommender is, apart from its name and its seed."""
    sees_only_train: bool = False
    """Whether the recommender is certain not to have seen held-out rows."""
    adapts: bool = False
    """Whether its pages follow what an agent has watched."""
    responses: ResponseModel | None = None
    """The model of responses to what is shown, if the log can teach one."""
    population: Population | None = None
    returns: Anchored | None = None
    """On a timeline, what decided when agents came, unless all came daily."""

    @property
    def future(self) -> Log:
        """What the users did that the agents do not know."""
        return self.split.future(self.config.agents.knows)

    @property
    def setting(self) -> str:
        """What the tables call its condition: in a sweep, the cell comes first."""
        return (
            "; ".join(filter(None, [self.cell, self.condition * (self.condition != "origin")]))
            or "origin"
        )

    def frame(self, table: str) -> pd.DataFrame:
        """`impressions`, `pages` or `sessions` under all training seeds, with row numbers."""
        return pd.concat([each.frame(table) for each in self.replicates], ignore_index=True)

    @property
    def sampled_agents(self) -> np.ndarray:
        """The ids of some thousands of agents, spread evenly over all."""
        count = self.replicates[0].shards[-1].stop
        return np.arange(0, count, ceil(count / SAMPLED_AGENTS))

    @cached_property
    def sample(self) -> pd.DataFrame:
        """What some thousands of agents examined on their first visit, over all users and seeds."""
        agents = self.sampled_agents
        shown = pd.concat(
            [each.frame("impressions", agents) for each in self.replicates], ignore_index=True
        )
        return shown[shown["examined"] & (shown["round"] == 1)]

    @cached_property
    def outcomes(self) -> list[Outcomes]:
        """What happened over the days of the timeline, under each training seed."""
        assert self.population
        known = self.split.knowledge(self.config.agents.knows)
        sessions = (each.frame("sessions").select_dtypes("number") for each in self.replicates)
        return [
            Outcomes(
                each.sort_values("agent_id", kind="stable"),
                self.population,
                self.config.days,
                known,
                self.returns,
            )
            for each in sessions
        ]

    @cached_property
    def metrics(self) -> dict[str, Estimate]:
        """Each metric's `Estimate` by name, with `value`, `low` and `high`."""
        return pooled([self._measure(replicate) for replicate in self.replicates])

    def tally(self) -> Tally:
        """What each user was shown, watched and liked. On a timeline its means are for each agent."""
        assert self.population
        log, users = self.split.train, self.population.users_of(np.arange(self.population.count))
        agents = np.bincount(users, minlength=log.shape[0]) if self.config.timeline else None
        return Tally([Counts.of(each.visits(), log) for each in self.replicates], agents)

    def on_day(self, day: int) -> dict[str, Estimate]:
        """The outcomes of one day of the timeline, by name."""
        return pooled([each.on_day(day) for each in self.outcomes])

    @cached_property
    def days(self) -> list[dict[str, dict[str, float]]]:
        """Each day's outcomes by name, as plain numbers: whole estimates would fill the memory."""
        return [
            {name: each.row() for name, each in self.on_day(day + 1).items()}
            for day in range(self.config.days)
        ]

    def _measure(self, replicate: Replicate) -> dict[str, Estimate]:
        sessions, size = replicate.frame("sessions"), self.split.train.shape[0]
        found = {
            name: Estimate.of(values.to_numpy(), sessions["user"].to_numpy(), size)
            for name, values in metrics.simulated(sessions, self.split.scale is not None).items()
        }
        for name, errors in self._model_errors(replicate, sessions).items():
            found[name].model = errors
        if self.config.timeline:
            found = self.outcomes[self.replicates.index(replicate)].totals(found) | found
        if replicate.has_top:
            users, top = replicate.top()
            for name, values in metrics.offline(users, top, self.split.test).items():
                found[name] = Estimate.of(values, users, size)
        return found

    def _model_errors(self, replicate: Replicate, sessions: pd.DataFrame) -> dict[str, np.ndarray]:
        if not (self.responses and brain_class(self.config.agents.brain).is_fitted):
            return {}
        scale, count = self.split.scale, replicate.shards[-1].stop
        step = max(ceil(sessions["shown"].sum() / SAMPLED_IMPRESSIONS), 1)
        shown = replicate.frame("impressions", np.arange(0, count, step))
        sessions = sessions[sessions["agent_id"] % step == 0]
        return model_errors(
            self.responses, shown[shown["examined"]], sessions, metrics.simulated(sessions, scale is not None),
            self.config.session.page_size, scale.liked_above if scale else np.inf,
        )  # fmt: skip
