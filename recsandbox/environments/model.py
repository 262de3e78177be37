"""The Mesa model, whose step is a day."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

import mesa
import numpy as np
import pandas as pd

from recsandbox.environments import checkpoint, recorder
from recsandbox.environments.browsing import Browsing
from recsandbox.environments.checkpoint import Checkpoints
from recsandbox.environments.job import Job
from recsandbox.environments.mesa_agent import UserAgent
from recsandbox.environments.platform import Platform, day_of
from recsandbox.environments.recorder import FAILED, Tables
from recsandbox.environments.schedule import Schedule
from recsandbox.environments.session import Sessions
from recsandbox.support.errors import DataError, RecsandboxError

Each = Callable[[Callable[[range], None], list[range]], Iterable[Any]]
"""Calls a function for each shard, as `map` does."""


class Simulation(mesa.Model):
    """One recommender's world. Each step is a day, on which the agents that visit browse shard by shard.

    A subclass may override `available`, `visitors` and `step`. A resumed run steps through its
    stored days too, without asking any brain or recommender.
    """

    def __init__(
        self,
        job: Job,
        platform: Platform,
        shards: list[range],
        checkpoints: Checkpoints,
        each: Each = map,
    ) -> None:
        super().__init__(rng=job.brain.mind.seed)
        self.job, self.platform, self.shards, self.checkpoints = job, platform, shards, checkpoints
        self.day, self.log = 0, platform.known.train
        self._each, self._schedules = each, dict[range, Schedule]()

    @cached_property
    def _first_training(self) -> int:
        """A resume needs no policy from before this day."""
        days, holds = range(1, self.job.days + 1), self.checkpoints.holds
        unfinished = next((d for d in days if not all(holds(d, s) for s in self.shards)), days[-1])
        return max((day for day in self.job.retrainings if day <= unfinished), default=1)

    def available(self) -> np.ndarray:
        """Whether each row of `log.items` may be shown today."""
        calendar = self.platform.known.calendar
        return (
            calendar.available(self.day) if self.job.timeline else np.ones(self.log.shape[1], bool)
        )

    def visitors(self, user_ids: pd.Index, due: np.ndarray) -> np.ndarray:
        """Whether each of a shard's agents visits today. The return model has picked those that are `due`."""
        return due

    def step(self) -> None:
        """Simulate the next day."""
        self.day += 1
        if self.day in self.job.retrainings:
            if self.day >= self._first_training:
                self.platform.retrain()
            for schedule in self._schedules.values():
                schedule.sessions.recent[:] = -1
        available = self._flags(
            "available", self.available(), "row of self.log.items", self.log.shape[1]
        )
        if not available.any() and self.day == 1:
            raise DataError(
                "No item is available on day 1. Check the item table's dates against the log's."
            )
        self._available = None if available.all() else available
        if self.day >= self._first_training:
            self.platform.policy.start_day(day_of(self.platform.known, self.day, self._available))
        for _ in self._each(self._visit, self.shards):
            pass
        self.running = self.day < self.job.days

    def today(self, table: str) -> pd.DataFrame:
        """The rows of `impressions`, `pages` or `sessions` from the last step, or nothing if nobody came."""
        parts = (self.checkpoints.load(self.day, shard)[table].to_pandas() for shard in self.shards)
        rows, ids = (
            pd.concat(parts, ignore_index=True),
            {"user": self.log.user_ids, "item": self.log.item_ids},
        )
        return rows.assign(**{f"{name}_id": ids[name][rows[name]] for name in ids if name in rows})

    @property
    def agents(self) -> mesa.agent.AgentSet:
        """Mesa's agents, made on first use: a million of them would cost more than the run."""
        _ = self._handles
        return super().agents

    @cached_property
    def _handles(self) -> list[UserAgent]:
        shards = (self._schedule(shard).sessions for shard in self.shards)
        return [
            UserAgent(self, sessions, row) for sessions in shards for row in sessions.rows.tolist()
        ]

    def _flags(self, method: str, given: Any, each: str, count: int) -> np.ndarray:
        flags = np.asarray(given)
        if flags.shape != (count,) or flags.dtype != bool:
            raise RecsandboxError(
                f"{type(self).__name__}.{method} must return True or False for each {each}."
            )
        return flags

    def _schedule(self, shard: range) -> Schedule:
        if shard in self._schedules:
            return self._schedules[shard]
        job, agents = self.job, np.arange(shard.start, shard.stop)
        users = job.population.users_of(agents)
        schedule = Schedule(
            Sessions(agents, users, job.brain, job.session, job.display, job.timeline), job.returns
        )
        if job.days > 1 or job.timeline:  # a single visit holds one shard at a time
            self._schedules[shard] = schedule
        return schedule

    def _visit(self, shard: range) -> None:
        day, is_stored = self.day, self.checkpoints.holds(self.day, shard)
        if is_stored and self.job.days == 1:
            return
        schedule, policy = self._schedule(shard), self.platform.policy
        if day >= self._first_training:
            policy.start_round(day)
        due = schedule.due(day)
        if not is_stored:
            self.checkpoints.store(day, shard, tables := self._browse(schedule, due))
        elif len((tables := self.checkpoints.load(day, shard))["sessions"]):
            told = policy if day >= self._first_training else None
            visits = checkpoint.restore(schedule.sessions, day, tables, told)
            schedule.after(visits["agent_id"] - shard.start, visits)
        if self.job.retrainings and day < self.job.retrainings[-1]:
            self.platform.record(day, shard, tables["impressions"], self.job.population)

    def _browse(self, schedule: Schedule, due: np.ndarray) -> Tables:
        sessions = schedule.sessions
        comes = self.visitors(self.log.user_ids[sessions.users], due)
        comes = self._flags("visitors", comes, "of user_ids", len(due))
        rows = np.flatnonzero(comes & (sessions.ended != FAILED))
        browsing = Browsing(sessions, self.platform.policy, self._available)
        if len(rows):
            sessions.begin(rows, self.day)
            browsing.run(self.job.hook)
            schedule.after(rows, visits := sessions.close(rows))
            if self.job.timeline:
                visits["next_day"] = schedule.next_day[rows]
            browsing.history["sessions"].append(visits)
        return {name: recorder.table(parts) for name, parts in browsing.history.items()}
