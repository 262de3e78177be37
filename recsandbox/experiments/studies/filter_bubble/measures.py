"""What is measured in each round of a feedback loop: the lists, the agents' tastes, and what they got."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from recsandbox.agents.brains import brain_class
from recsandbox.data import history
from recsandbox.experiments.evaluation import diversity, metrics
from recsandbox.experiments.evaluation.estimates import Estimate, pooled
from recsandbox.experiments.results.trial import Trial
from recsandbox.experiments.simulation.context import Lab
from recsandbox.memory.records import Recent
from recsandbox.support.errors import ConfigError

TASTE = "taste: "
OF_TASTES = ("top genre's share", "genres", "similarity")
COSTS = ("likes", "watches", "visits", "p_view", "s_sat")
PROBED_AGENTS, PROBED_ITEMS, FAVOURITES = 1000, 400, 20


def tastes_move(lab: Lab) -> bool:
    """Whether the agents have tastes that can be read, and that what they watch can change."""
    agents = lab.config.agents
    remembers = agents.drift and agents.memory in ("both", "factual")
    return (
        remembers
        and brain_class(agents.brain).is_fitted
        and (lab.responses or lab.mind.taste).moves
    )


def by_round(lab: Lab, trial: Trial, days: int) -> dict[tuple[str, str], Estimate]:
    """Each measure by its round and name. A round lasts this many `days`."""
    return pooled([dict(_of_seed(lab, trial, seed, days)) for seed in range(len(trial.replicates))])


def _of_seed(
    lab: Lab, trial: Trial, seed: int, days: int
) -> Iterator[tuple[tuple[str, str], Estimate]]:
    outcomes, shown = trial.outcomes[seed], trial.replicates[seed].frame("impressions")
    probe = _Probe(lab, shown) if tastes_move(lab) else None
    for number, first in enumerate(range(1, lab.config.days + 1, days), 1):
        last = first + days - 1
        during, sessions = (
            rows[rows["day"].between(first, last)] for rows in (shown, outcomes.sessions)
        )
        if during.empty:
            raise ConfigError(
                f"Nobody saw a page in round {number}. Raise agents.count or timeline.retrain_every."
            )
        # One list for each agent, or those who come more often would seem to see more genres.
        lists = during[during["day"] == during.groupby("agent_id")["day"].transform("min")]
        found = diversity.measure(lists, lab.split.train) | outcomes.between(first, last)
        felt = metrics.simulated(sessions, rated=False)
        found |= {name: lab.mean(felt[name], sessions["user"]) for name in ("p_view", "s_sat")}
        found |= probe.change_by(last) if probe else {}
        yield from (((str(number), name), estimate) for name, estimate in found.items())


class _Probe:
    """Asks some agents' taste model for their favourites, among well-known items that they never watch.

    No recommender has a say in those, so they change only as tastes do.
    """

    def __init__(self, lab: Lab, shown: pd.DataFrame) -> None:
        self.lab, known, count = lab, lab.mind.knowledge, lab.population.count
        self.agents = np.arange(0, count, -(-count // PROBED_AGENTS))
        self.users = lab.population.users_of(self.agents).astype(np.int32)
        self.watches = shown[shown["watched"] & shown["agent_id"].isin(self.agents)]
        famous = np.argsort(-known.log.popularity, kind="stable")[:PROBED_ITEMS].astype(np.int32)
        self.items = np.tile(famous, (len(self.users), 1))
        own = known.log.with_pairs(self.watches["user"].to_numpy(), self.watches["item"].to_numpy())
        self.is_known = (known.log + own).consumed.find(self.users[:, None], self.items) >= 0
        self.start = self._measure(known.latest[self.users])

    def change_by(self, day: int) -> dict[str, Estimate]:
        """How far each measure of the favourites has moved by the end of a day."""
        recent, watches = (
            self.lab.mind.knowledge.latest[self.users],
            self.watches.query(f"day <= {day}"),
        )
        rows, items = self.agents.searchsorted(watches["agent_id"]), watches[["item"]].to_numpy()
        history.push(recent, rows, items, items >= 0)
        now = self._measure(recent)
        return {TASTE + name: now[name] - self.start[name] for name in OF_TASTES if name in now}

    def _measure(self, recent: np.ndarray) -> dict[str, Estimate]:
        odds = (self.lab.responses or self.lab.mind.taste).predict(
            self.users, self.items, Recent.of(recent)
        )[0]
        order = np.argsort(np.where(self.is_known, np.inf, -odds.reshape(self.items.shape)), axis=1)
        best = np.take_along_axis(self.items, order[:, :FAVOURITES], axis=1)
        whose = {
            "agent_id": self.agents.repeat(best.shape[1]),
            "user": self.users.repeat(best.shape[1]),
        }
        return diversity.measure(pd.DataFrame(whose | {"item": best.ravel()}), self.lab.split.train)
