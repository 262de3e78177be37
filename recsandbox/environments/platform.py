"""The platform's side of a feedback loop: logging what agents did, and retraining on it."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa

from recsandbox.agents.population import Population
from recsandbox.data.events import Events
from recsandbox.data.log import Log
from recsandbox.data.split import Knowledge
from recsandbox.recommenders.policy import Day, Policy

Keep = Callable[[pd.DataFrame], np.ndarray]
"""Picks, from some rows of the impressions table, those that are logged as watched."""
_LOGGED = [
    "day",
    "round",
    "agent_id",
    "user",
    "page",
    "slot",
    "item",
    "watched",
    "examined",
    "would_rate",
]
_SLOTS = 1 << 15
"""More than a session has."""


@dataclass(eq=False)
class Platform:
    """A recommender's `policy`, and the `log` that `refit` trains it on: train, and then the feedback."""

    policy: Policy
    known: Knowledge
    refit: Callable[[Log], Policy] | None = None
    keep: Keep | None = None
    feedback: dict[tuple[int, int], pd.DataFrame] = field(default_factory=dict)
    """What has been logged, by day and by the first agent of its shard."""

    def record(self, day: int, shard: range, impressions: pa.Table, population: Population) -> None:
        """Log a shard's impressions. Only a user's first agent counts, so that clones add no data."""
        if self.refit and len(impressions):
            rows = impressions.select(_LOGGED).to_pandas()
            rows = rows[population.is_first(rows["agent_id"].to_numpy())].copy()
            rows["watched"] = self.keep(rows) if self.keep else rows["watched"]
            has_skips = len(self.known.impressions) > 0
            self.feedback[day, shard.start] = rows[rows["watched"] | (rows["examined"] & has_skips)]

    @property
    def log(self) -> Log:
        """Train, and all that has been logged since."""
        known, train = self.known, self.known.train
        if not self.feedback:
            return train
        rows = pd.concat([self.feedback[key] for key in sorted(self.feedback)], ignore_index=True)
        table = rows[["watched"]].copy()
        if train.has_times:
            in_order = rows["day"] + (rows["page"] * 128 + rows["slot"]) / _SLOTS
            table["timestamp"] = known.calendar.time_of(in_order.to_numpy())
        if known.scale and known.scale.likes_only:
            table["liked"] = rows["watched"] & (rows["would_rate"] > known.scale.liked_above)
        elif known.scale:
            table["rating"] = rows["would_rate"].where(rows["watched"])
        if known.values is not None:
            table["value"] = known.values[rows["item"]]
        pairs = rows["user"].to_numpy(), rows["item"].to_numpy()
        return train.followed_by(Events(train.user_ids, train.catalogue, *pairs, table))

    def retrain(self) -> None:
        """Replace the policy by one that is trained on `log`."""
        assert self.refit
        self.policy = self.refit(self.log)


def day_of(known: Knowledge, number: int, available: np.ndarray | None = None) -> Day:
    """What a recommender is told of a day, on which all items or the `available` ones may be shown."""
    items = slice(None) if available is None else available
    ids, calendar = known.log.item_ids[items], known.calendar
    return Day(
        number, float(calendar.time_of(number)), ids, pd.Series(calendar.ages(number, items), ids)
    )
