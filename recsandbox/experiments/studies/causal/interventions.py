"""What only a simulator can do: change one thing, and set its effect beside what the log suggests."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from recsandbox.environments.session import Display
from recsandbox.experiments.evaluation.estimates import Estimate, pooled
from recsandbox.experiments.results.trial import Trial
from recsandbox.experiments.simulation.context import Lab
from recsandbox.recommenders.policy import Policy
from recsandbox.recommenders.spec import RecommenderSpec
from recsandbox.recommenders.wrappers.interventions import PinItem, Shuffled

Pair = tuple[Estimate, Estimate]
"""The observational estimate, and the effect of intervening."""


@dataclass
class Interventions:
    """Experiments on `spec`. Each method returns the observational estimate, and the true effect."""

    lab: Lab
    spec: RecommenderSpec
    logged: Trial
    """The trial with no intervention."""

    def force_exposure(self, items: pd.DataFrame) -> Pair:
        """Views for each further exposure."""
        slope = Estimate.slope(items["exposure"], items["views"], np.arange(len(items)), len(items))
        return slope, self._watch_rate_when_promoted("forced exposure", items.index.to_numpy())

    def promote(self, item: int) -> Pair:
        """The share who watch one item."""
        observed = _over_seeds(
            self.logged, lambda shown: self._watch_rate(shown[shown["item"] == item])
        )
        return observed, self._watch_rate_when_promoted("one item promoted", np.array([item]))

    def shuffle_slots(self) -> Pair:
        """How much likelier the first slot is to be watched than the last."""
        size, seed = self.lab.config.session.page_size, self.lab.config.seed
        shuffled = self._run("slots shuffled", lambda policy: Shuffled(policy, size, seed))
        measure = partial(first_less_last, self.lab, page_size=size)
        return _over_seeds(self.logged, measure), _over_seeds(shuffled, measure)

    def raise_displayed(self, step: float) -> dict[str, Pair]:
        """The change in watching and in rating when every displayed average rises by `step`."""
        raised = self._run("displayed rating raised", display=lambda _, __, shown: shown + step)
        found = pooled(
            [
                self._swayed(before.frame("impressions"), after.frame("impressions"), step)
                for before, after in zip(self.logged.replicates, raised.replicates, strict=True)
            ]
        )
        return {name: (found[name, "observed"], found[name, "caused"]) for name, _ in found}

    def _swayed(
        self, logged: pd.DataFrame, raised: pd.DataFrame, step: float
    ) -> dict[tuple[str, str], Estimate]:
        lab = self.lab
        both = logged.merge(raised, on=["agent_id", "round", "item"], suffixes=("", "_after"))
        quality = lab.mind.average_ratings[both["item"]] / step
        tiers = lab.mind.profiles.tiers["conformity"][both["user"]]
        outcomes = {"watching": ("watched", tiers > 0), "rating": ("would_rate", tiers > 0)}
        outcomes |= {
            f"rating, conformity tier {tier}": ("would_rate", tiers == tier) for tier in (1, 3)
        }
        found = {}
        for name, (column, rows) in outcomes.items():
            before, after = (both.loc[rows, c].astype(float) for c in (column, f"{column}_after"))
            users = both.loc[rows, "user"].to_numpy()
            found[name, "observed"] = Estimate.slope(
                quality[rows], before, users, lab.split.train.shape[0]
            )
            found[name, "caused"] = lab.mean(after - before, users)
        return found

    def _watch_rate(self, shown: pd.DataFrame) -> Estimate:
        return self.lab.mean(shown["watched"], shown["user"])

    def _watch_rate_when_promoted(self, condition: str, pool: np.ndarray) -> Estimate:
        seed = self.lab.config.seed

        def measure(shown: pd.DataFrame) -> Estimate:
            first = shown[(shown["page"] == 1) & (shown["slot"] == 1)]
            promoted = PinItem.item_for(pool, seed, first["agent_id"].to_numpy())
            return self._watch_rate(first[first["item"] == promoted])

        return _over_seeds(
            self._run(condition, lambda policy: PinItem(policy, pool, seed)), measure
        )

    def _run(
        self,
        condition: str,
        wrap: Callable[[Policy], Policy] = lambda policy: policy,
        display: Display | None = None,
    ) -> Trial:
        lab = self.lab.vary(condition)
        return lab.simulate(
            self.spec, lambda seed: wrap(lab.fit(self.spec, seed)), display, offline=False
        )


def _over_seeds(trial: Trial, measure: Callable[[pd.DataFrame], Estimate]) -> Estimate:
    return Estimate.over_seeds([measure(each.frame("impressions")) for each in trial.replicates])


def first_less_last(lab: Lab, shown: pd.DataFrame, page_size: int) -> Estimate:
    """The watch rate of the first slot, less that of the last."""
    first, last = (shown[shown["slot"] == slot] for slot in (1, page_size))
    return lab.mean(first["watched"], first["user"]) - lab.mean(last["watched"], last["user"])
