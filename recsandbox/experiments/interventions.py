"""What only a simulator can do: change one thing, and set its effect beside what the log suggests."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from recsandbox.environments.browsing import Display
from recsandbox.experiments.lab import Lab
from recsandbox.experiments.statistics import Estimate
from recsandbox.recommenders.feed import Feed
from recsandbox.recommenders.layers import Promoted, Shuffled
from recsandbox.recommenders.spec import RecommenderSpec

Pair = tuple[Estimate, Estimate]
"""The observational estimate, and the effect of intervening."""


@dataclass
class Interventions:
    lab: Lab
    spec: RecommenderSpec
    logged: pd.DataFrame
    """The impressions with no intervention."""

    def force_exposure(self, items: pd.DataFrame) -> Pair:
        """Views for each further exposure."""
        slope = Estimate.slope(items["exposure"], items["views"], np.arange(len(items)), len(items))
        return slope, self._watch_rate_when_promoted("forced exposure", items.index.to_numpy())

    def promote(self, item: int) -> Pair:
        """The share who watch one item."""
        organic = self.logged[self.logged["item"] == item]
        observed = self.lab.mean(organic["watched"], organic["user"])
        return observed, self._watch_rate_when_promoted("one item promoted", np.array([item]))

    def shuffle_slots(self) -> Pair:
        """How much likelier the first slot is to be watched than the last."""
        size, seed = self.lab.config.session.page_size, self.lab.config.seed
        shuffled = self._run("slots shuffled", lambda feed: Shuffled(feed, size, seed))
        return first_less_last(self.lab, self.logged, size), first_less_last(
            self.lab, shuffled, size
        )

    def raise_displayed(self, step: float) -> dict[str, Pair]:
        """The change in watching and in rating when every displayed average rises by `step`."""
        lab = self.lab
        raised = self._run("displayed rating raised", display=lambda _, __, shown: shown + step)
        both = self.logged.merge(raised, on=["agent_id", "round", "item"], suffixes=("", "_after"))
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
            found[name] = (
                Estimate.slope(quality[rows], before, users, lab.split.train.shape[0]),
                lab.mean(after - before, users),
            )
        return found

    def _watch_rate_when_promoted(self, condition: str, pool: np.ndarray) -> Estimate:
        shown = self._run(condition, lambda feed: Promoted(feed, pool, self.lab.config.seed))
        first = shown[(shown["page"] == 1) & (shown["slot"] == 1)]
        promoted = first[
            first["item"]
            == Promoted.item_for(pool, self.lab.config.seed, first["agent_id"].to_numpy())
        ]
        return self.lab.mean(promoted["watched"], promoted["user"])

    def _run(
        self,
        condition: str,
        wrap: Callable[[Feed], Feed] = lambda feed: feed,
        display: Display | None = None,
    ) -> pd.DataFrame:
        lab = self.lab.vary(condition)
        trial = lab.simulate(
            self.spec, lambda seed: wrap(lab.fit(self.spec, seed)), display, offline=False
        )
        return trial.frame("impressions")


def first_less_last(lab: Lab, shown: pd.DataFrame, page_size: int) -> Estimate:
    first, last = (shown[shown["slot"] == slot] for slot in (1, page_size))
    return lab.mean(first["watched"], first["user"]) - lab.mean(last["watched"], last["user"])
