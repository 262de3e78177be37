"""Cutting each user's history into what the platform, the agents and nobody may see."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, get_args

import numpy as np
import pandas as pd

from recsandbox.data.calendar import Calendar
from recsandbox.data.dates import Dates
from recsandbox.data.history import History
from recsandbox.data.impressions import Impressions
from recsandbox.data.log import Log
from recsandbox.data.scale import Scale
from recsandbox.data.values import item_values
from recsandbox.support.storage import digest

Knows = Literal["train", "train+valid"]
Shares = tuple[float, float, float]


@dataclass(eq=False)
class Knowledge:
    """All that agents may learn from. It holds no row of `test`."""

    log: Log
    """The past: what each user has watched."""
    train: Log
    """The part of it that recommenders are trained on."""
    scale: Scale | None
    by_time: bool
    known_share: float
    """The share of a user's whole history that `log` holds."""
    random_sample: Log
    """Ratings of items that were assigned at random, not chosen."""
    impressions: Impressions
    """What was shown in the past. A choice log has none."""
    sampled: Impressions
    """The impressions of `data.random_sample`, if it has skips."""
    calendar: Calendar
    method: str
    """How the log was split, as in `Split`."""

    @cached_property
    def consumed(self) -> Log:
        """What pages leave out."""
        return self.log.consumed

    @cached_property
    def history(self) -> History:
        """The past, in order."""
        return History.of(self.log)

    @cached_property
    def latest(self) -> np.ndarray:
        """A row of each user's last watches, latest first."""
        return self.history.latest()

    @cached_property
    def values(self) -> np.ndarray | None:
        """What a watch of each item is worth, or None if the data has no values."""
        return item_values(self.log)


@dataclass
class Reading:
    """How a log was understood, and what it held before it was split. Its history is not counted."""

    kind: Literal["choices", "impressions"]
    rows: int
    users: int
    items: int
    columns: dict[str, str | int]
    """The user's name, or the position, of the column in each role."""
    unused: list[str | int]
    watched_share: float
    liked_share: float | None
    """Of the rated rows or, with no ratings, of the watched ones."""
    events: dict[str, str]
    """What each type of event means."""


@dataclass(eq=False)
class Split:
    """A data set cut into train, valid and test, with how it was cut."""

    train: Log
    valid: Log
    test: Log
    by_time: bool
    shares: Shares
    scale: Scale | None
    random_sample: Log
    test_is_random: bool
    """Whether people were assigned their test items at random, as in Coat."""
    method: str
    """The value of `data.split` that cut it, or `given` for ready-made parts."""
    reading: Reading
    shown: list[Impressions]
    """The impressions of train, valid and test. A choice log has none."""
    sampled: Impressions
    """The impressions of `data.random_sample`, if it has skips."""
    dates: Dates
    users: pd.DataFrame | None = None
    """The table in `data.users`, by user id. No agent or recommender sees it."""
    notes: list[str] = field(default_factory=list)
    """How the data was read, and what was dropped and why."""

    def knowledge(self, knows: Knows) -> Knowledge:
        """What agents may learn from, under this value of `agents.knows`."""
        return self._knowledge[knows]

    @cached_property
    def _knowledge(self) -> dict[Knows, Knowledge]:
        return {knows: self._known(knows) for knows in get_args(Knows)}

    def _known(self, knows: Knows) -> Knowledge:
        log, share = (
            (self.train, self.shares[0]) if knows == "train" else (self.past, 1 - self.shares[2])
        )
        shown = self.shown[0] if knows == "train" else self.shown[0] + self.shown[1]
        return Knowledge(
            log, self.train, self.scale, self.by_time, share, self.random_sample, shown, self.sampled,
            Calendar(log, shown, self.dates), self.method,
        )  # fmt: skip

    def future(self, knows: Knows) -> Log:
        """The rows that neither the agents nor the recommenders have seen."""
        return self.held_out if knows == "train" else self.test

    def future_impressions(self, knows: Knows) -> Impressions:
        """The impressions that neither the agents nor the recommenders have seen."""
        return self.shown[1] + self.shown[2] if knows == "train" else self.shown[2]

    @cached_property
    def past(self) -> Log:
        """Train and valid together. A pair that is in both has its later row."""
        return replace(
            self.valid + self.train,
            sources=self.train.sources + self.valid.sources,
            precedes_held_out=self.train.precedes_held_out,
        )

    @cached_property
    def held_out(self) -> Log:
        """Valid and test together."""
        return self.valid + self.test

    @property
    def cold_share(self) -> float:
        """The share of `test` whose item has no `train` row."""
        return float((self.train.popularity[self.test.item] == 0).sum() / max(len(self.test), 1))

    @cached_property
    def digest(self) -> str:
        """A hash of all its parts."""
        parts = [part.digest for part in (self.train, self.valid, self.test, self.random_sample)]
        parts += [self.sampled.digest] * bool(len(self.sampled))
        return digest(*parts, *([] if self.users is None else [self.users.to_csv()]))


def cut(log: Log, shares: tuple[float, ...], by_time: bool, seed: int) -> list[Log]:
    """Cut each user's rows into consecutive parts. The first part keeps at least one row."""
    part = parts_of_rows(log, shares, by_time, seed)
    return [log.take(part == number) for number in range(len(shares))]


def parts_of_rows(
    log: Log, shares: Sequence[float], by_time: bool, seed: int, rounding: np.ndarray | float = 0.5
) -> np.ndarray:
    """The number of the part that `cut` puts each row in. A part's end is `rounding` added, then floored."""
    places, sizes = log.rank_within_user(by_time, seed), log.activity[log.user]
    part = np.zeros(len(log), dtype=np.int8)
    for end in np.cumsum(shares)[:-1]:
        part += places >= np.maximum(np.floor(end * sizes + rounding), 1)
    return part


def follows_in_time(earlier: Log, later: Log) -> bool:
    """Whether someone else's split was cut by time, judged without `test`."""
    if not (earlier.has_times and later.has_times):
        return False
    last = np.full(earlier.shape[0], -np.inf)
    np.maximum.at(last, earlier.user, earlier.time)
    return bool((later.time >= last[later.user]).mean() > 0.95 and np.ptp(earlier.time) > 0)
