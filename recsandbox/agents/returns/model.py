"""The return model: on which day an agent next visits, if ever, and how its last visit changes that."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import special

from recsandbox.agents.returns import effect, rates
from recsandbox.agents.returns.rates import Rates
from recsandbox.agents.returns.visits import Visits
from recsandbox.agents.settings import Assumptions
from recsandbox.data.scale import Scale
from recsandbox.data.split import Knowledge
from recsandbox.support import draws
from recsandbox.support.jit import kernel

CAUSES = ("liking", "watching", "satisfaction")
"""What a visit is judged by, each from 0 to 1: its mean rating, its share watched, and its exit score."""
OUTCOMES = ("visiting", "staying")
"""Staying is not leaving for good."""
NEVER = 0
SessionRows = Mapping[str, Any]
"""Columns of the sessions table."""


@dataclass(eq=False)
class ReturnModel:
    """Draws agents' visits. A draw depends on the agent and the day alone, so rivals meet the same luck."""

    rates: Rates
    arrivals: np.ndarray
    """The day of each new user's first visit, and 0 for the others."""
    effects: np.ndarray
    errors: np.ndarray
    """`OUTCOMES` × `CAUSES`: what each adds to the daily log-odds, and its standard error if estimated."""
    scale: Scale | None
    idle_liking: float
    """The liking of a visit in which nothing was watched."""
    key: int
    why_assumed: str = ""
    """Why the rates could not be learned, if so."""
    offsets: tuple[float, float] = (0, 0)
    """What the log's own visits are taken to have added, as `Anchored` finds it."""

    @classmethod
    def fit(
        cls, knowledge: Knowledge, assumed: Assumptions, activity: np.ndarray, luck: int
    ) -> Self:
        """Learn what the log can teach, and assume the rest. `activity` is each user's tier, from -1 to 1."""
        users, calendar = knowledge.log.shape[0], knowledge.calendar
        one_clock, why = calendar.dates.one_clock, _why_no_days(knowledge)
        found = Rates(
            special.logit(assumed.visit_rate) + 2 * assumed.trait_effect * activity,
            *np.repeat(special.logit([[0], [assumed.quit_rate]]), users, axis=1),
        )
        (effects, errors), idle = np.zeros((2, len(OUTCOMES), len(CAUSES))), 0.0
        if not why and not (why := (visits := Visits.of(knowledge)).why_unusable(knowledge)):
            learned = rates.fit(visits, users, one_clock)
            found = learned if one_clock else found._replace(visit=learned.visit)
            effects[:, :2], errors[:, :2] = effect.estimate(
                visits, np.c_[visits.liking, visits.watching], one_clock
            )
            # Where the log has no skips, finding nothing to watch counts as the worst of visits.
            idle = float(np.nanmean(visits.liking)) if errors[:, :2].all() else 0.0
        if not errors.any():
            effects[:, 2] = assumed.return_effect
        key = draws.stream(luck, "visits")
        return cls(found, calendar.user_arrivals, effects, errors, knowledge.scale, idle, key, why)

    def shift(self, sessions: SessionRows) -> np.ndarray:
        """Sessions × `OUTCOMES`: what each adds to the daily log-odds until the next one."""
        watched, shown = (np.asarray(sessions[name]) for name in ("watched", "shown"))
        mean = np.asarray(sessions["rating_sum"]) / np.maximum(watched, 1)
        liking = np.where(watched > 0, self.scale.unit(mean), self.idle_liking) if self.scale else 0
        causes = (
            liking,
            watched / np.maximum(shown, 1),
            (np.asarray(sessions["satisfaction"]) - 1) / 9,
        )
        parts = (
            np.outer(cause, sizes) for cause, sizes in zip(causes, self.effects.T, strict=True)
        )
        return sum(parts, np.zeros((len(watched), 1)) - self.offsets)

    def next_visits(
        self, agents: np.ndarray, users: np.ndarray, after: np.ndarray, shift: np.ndarray, last: int
    ) -> np.ndarray:
        """Each agent's first visit `after` a day, or `NEVER` if there is none by the `last`."""
        return _next_visits(self.key, agents, users, after, shift, last, self.rates, self.arrivals)

    def first_visits(self, agents: np.ndarray, users: np.ndarray, last: int) -> np.ndarray:
        """Each agent's first visit, which no recommender can change."""
        return self.next_visits(
            agents, users, np.zeros(len(agents), np.int32), np.zeros((len(agents), 2)), last
        )

    def redrawn(self, sessions: SessionRows, days: int) -> np.ndarray:
        """How often each of these sessions would happen under this model. They are sorted by agent and day.

        Each agent has its own sessions in turn. If it comes more often than it did, it borrows those
        that others had after as many visits: repeating its own would multiply its luck.
        """
        agents, first, count = np.unique(
            sessions["agent_id"], return_index=True, return_counts=True
        )
        users, day = (np.asarray(sessions[name])[first] for name in ("user", "day"))
        shifts, here = self.shift(sessions), np.arange(len(agents))
        times, turn = np.zeros(len(shifts)), 0
        while len(here):
            reached = min(turn, count.max() - 1)
            others = first[count > reached] + reached
            borrowed = others[draws.mix(turn, agents[here]) % len(others)]
            rows = np.where(turn < count[here], first[here] + turn, borrowed)
            np.add.at(times, rows, 1)
            day = self.next_visits(agents[here], users[here], day, shifts[rows], days)
            here, day, turn = here[day != NEVER], day[day != NEVER], turn + 1
        return times


def _why_no_days(knowledge: Knowledge) -> str:
    if not knowledge.log.has_times:
        return "The log has no times."
    if np.isnan(knowledge.log.day_length):
        return "The log's times are not dates. Say what they count in data.time_unit."
    return ""


@kernel
def _next_visits(
    key: int,
    agents: np.ndarray,
    users: np.ndarray,
    after: np.ndarray,
    shift: np.ndarray,
    last: int,
    rates: Rates,
    arrivals: np.ndarray,
) -> np.ndarray:
    found = np.full(len(agents), NEVER, np.int32)
    for at, user in enumerate(users):
        luck = draws.mix(key, agents[at])
        if after[at] < arrivals[user]:
            found[at] = arrivals[user] if arrivals[user] <= last else NEVER
        elif draws.uniform(luck, 0) >= 1 / (1 + np.exp(-rates.gone[user])):
            visits = 1 / (1 + np.exp(-rates.visit[user] - shift[at, 0]))
            quits = 1 / (1 + np.exp(-rates.quit[user] + shift[at, 1]))
            for day in range(after[at] + 1, last + 1):
                if draws.uniform(luck, -day) < quits:
                    break
                if draws.uniform(luck, day) < visits:
                    found[at] = day
                    break
    return found
