"""Slices hidden from the known history, cut the way the split was cut."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from recsandbox.agents.taste.pairs import Past
from recsandbox.data.log import Log
from recsandbox.data.split import Knowledge

RANDOM_SLICES = 8
TIME_SLICE_ENDS = (1.0, 0.85, 0.7)


@dataclass
class Slices:
    """The slices of what agents know. Each is a visible `Past`, and a log that is hidden from it."""

    knowledge: Knowledge

    @property
    def on_one_clock(self) -> bool:
        """Whether one moment divides what is known from what is held out."""
        return self.knowledge.by_time and self.knowledge.calendar.dates.one_clock

    @property
    def is_proportional(self) -> bool:
        """Whether the more is known of a user, the more of their log is held out."""
        return not (self.on_one_clock or self.knowledge.method == "last")

    @property
    def unseen(self) -> float:
        """The rows that agents cannot see, for each that they know."""
        return 1 / self.knowledge.known_share - 1

    @property
    def share(self) -> float:
        """The share of the known history that one slice hides."""
        if not self.knowledge.by_time:
            return 1 / RANDOM_SLICES
        # The near future is easier than the far one, so the slice reaches as far as the unseen part.
        if self.is_proportional:
            return float(np.clip(1 - self.knowledge.known_share, 0.1, 0.5))
        return min(self.unseen, 0.5)

    @cached_property
    def span(self) -> float:
        """The length of the latest slice in time, on one clock."""
        times = self.knowledge.history.time
        return (
            max(times.max() - np.quantile(times, 1 - self.share), 1e-9)
            if self.on_one_clock
            else np.nan
        )

    @property
    def whole(self) -> Past:
        """All that is known, as the past of what is held out."""
        known = self.knowledge
        return Past(known.log, known.history, known.calendar.start if self.on_one_clock else np.nan)

    def cut(self, rng: np.random.Generator, seed: int) -> Iterator[tuple[Past, Log]]:
        """Each slice, the latest first."""
        log, history, share = self.knowledge.log, self.knowledge.history, self.share
        jitter = rng.random(log.shape[0])
        if not self.knowledge.by_time:
            along = (log.rank_within_user(False, seed + 1) + jitter[log.user]) / log.activity[
                log.user
            ]
            for number in range(RANDOM_SLICES):
                hidden = np.floor(along * RANDOM_SLICES) == number
                yield Past(log.take(~hidden), history), log.take(hidden)
            return
        sizes = np.diff(history.starts)[history.user]
        for number, end in enumerate(TIME_SLICE_ENDS):
            if self.on_one_clock:
                along, cuts = history.time, np.quantile(history.time, [max(end - share, 0), end])
            elif self.is_proportional:
                along = (sizes - 1 - history.later + jitter[history.user]) / sizes
                cuts = np.array([1 - share, 1]) * end
            else:
                each = max(round(share * len(history) / np.count_nonzero(log.activity)), 1)
                along, cuts = -history.later, -each * np.array([number + 1, number])
            visible = history.take(along <= cuts[0])
            past = Past(visible.pairs(), visible, cuts[0] if self.on_one_clock else np.nan)
            yield past, history.take((along > cuts[0]) & (along <= cuts[1])).pairs()
