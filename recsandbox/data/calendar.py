"""The simulation's days on the log's clock: which items are available on each, and who is new."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from recsandbox.data import ageing
from recsandbox.data.dates import Dates
from recsandbox.data.history import daily_watches
from recsandbox.data.impressions import Impressions
from recsandbox.data.log import Log

FADED = 0.01
"""An item expires at the age when its events have fallen to this share of their peak."""
SETTLING = 0.1
"""The share of a log's span in which an item's first event does not mean that the item is new."""


@dataclass(eq=False)
class Calendar:
    """Day 1 begins where the known `log` and its `impressions` end, and the day before it is day 0.

    Of what is held out it knows only when each item and user first appears.
    """

    log: Log
    impressions: Impressions
    dates: Dates

    @cached_property
    def start(self) -> float:
        """The time at which day 1 begins, in the log's own unit. NaN if it has no times."""
        return float(np.fmax.reduce(np.r_[self.log.time, self.impressions.time], initial=np.nan))

    def time_of(self, days: np.ndarray | float) -> np.ndarray:
        """The time at which these days begin. If the log's unit is unknown, a day is one of them."""
        return self.start + (np.asarray(days) - 1) * np.nan_to_num(self.log.day_length, nan=1)

    def day_of(self, times: np.ndarray) -> np.ndarray:
        """The day in which each of these times falls, or NaN."""
        return np.ceil(self._since_start(times))

    @cached_property
    def arrival_times(self) -> np.ndarray:
        """When each item arrives, by the item table or else by its first event, or NaN."""
        stated = self.dates.stated[0]
        return np.where(np.isnan(stated), self.dates.first_item, stated)

    @cached_property
    def arrivals(self) -> np.ndarray:
        """When each item arrives, in days from the start, or NaN."""
        return self._since_start(self.arrival_times)

    @cached_property
    def user_arrivals(self) -> np.ndarray:
        """The day on which each new user first comes, and 0 for the others."""
        return np.fmax(self.day_of(self.dates.first_user), 0).astype(np.int32)

    def available(self, day: int) -> np.ndarray:
        """Whether each item may be shown on a day."""
        expired = (self.day_of(self.dates.stated[1]) < day) | (
            self._fades < min(day, self.last_day) - 1
        )
        return ~((self.arrivals > day) | expired)

    def ages(self, days: np.ndarray | int, items: np.ndarray | slice = slice(None)) -> np.ndarray:
        """The age of these items at the end of these days, in days, or NaN."""
        return np.maximum(np.minimum(days, self.last_day) - self.arrivals[items], 0)

    def staleness(self, items: np.ndarray, ages: np.ndarray) -> np.ndarray:
        """What these items' `ages` add to the log-odds of watching, beside day 1 or a new item's first."""
        return np.log(ageing.last_day_mean(self.interest, ages) / self._first_interest[items])

    @cached_property
    def _first_interest(self) -> np.ndarray:
        return ageing.last_day_mean(self.interest, np.maximum(self.ages(1), 1))

    @cached_property
    def last_day(self) -> float:
        """The day after which items stop ageing, since none would come to take their place."""
        if np.isinf(self.lifetime):
            return np.inf
        new = self.arrivals[self.arrivals > 0]
        return float(np.ceil(np.quantile(new, 0.95))) if len(new) else 1

    @cached_property
    def lifetime(self) -> float:
        """For how many days an item stays after its last known event. In most catalogues, for ever."""
        return float(np.r_[ageing.EDGES[self._events_by_age < FADED], np.inf][0])

    @cached_property
    def interest(self) -> np.ndarray:
        """For each bin of `ageing`, how likely an item is to be watched, as a share of its best."""
        shown = self.impressions
        if not (len(shown) and self.dates.one_clock):
            return self._events_by_age
        ages = self._since_start(shown.time) - self.arrivals[shown.item]
        dated = self._is_dated[shown.item]
        counts = (
            ageing.by_age(shown.item[rows], ages[rows], len(self.arrivals))
            for rows in (dated & shown.watched, dated)
        )
        return ageing.curve(*counts)

    @cached_property
    def _events(self) -> tuple[np.ndarray, np.ndarray]:
        rows = self.impressions if len(self.impressions) else daily_watches(self.log)
        return rows.item, self._since_start(rows.time)

    @cached_property
    def _is_dated(self) -> np.ndarray:
        settled = self._events[1].min() * (1 - SETTLING)
        return ~np.isnan(self.dates.stated[0]) | (self.arrivals > settled)

    @cached_property
    def _events_by_age(self) -> np.ndarray:
        if not self.dates.one_clock:
            return np.ones(len(ageing.EDGES))
        (items, days), arrivals = self._events, np.nan_to_num(self.arrivals)
        counts = ageing.by_age(items, days - arrivals[items], len(arrivals))
        counts[:, 0] -= np.isnan(self.dates.stated[0]) & (counts[:, 0] > 0)  # that event dated it
        return ageing.curve(
            counts[self._is_dated], ageing.traffic_by_age(arrivals[self._is_dated], days)
        )

    @cached_property
    def _fades(self) -> np.ndarray:
        last = self.arrivals.copy()
        if np.isfinite(self.lifetime):
            np.fmax.at(last, *self._events)
        return np.where(np.isnan(self.dates.stated[1]), last + self.lifetime, np.inf)

    def _since_start(self, times: np.ndarray) -> np.ndarray:
        return (times - self.start) / self.log.day_length
