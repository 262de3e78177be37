"""The sessions that the report lets one read, agent by agent."""

from collections import defaultdict
from typing import Any

import numpy as np

from recsandbox.environments.recorder import ENDINGS
from recsandbox.experiments.results import transcript
from recsandbox.experiments.results.transcript import TABLES
from recsandbox.experiments.results.trial import Trial
from recsandbox.experiments.simulation.context import Lab

MOST_TRIALS = 8
MOST_AGENTS = 100
MOST_IMPRESSIONS = 12_000
"""Keeps the report small however large the run."""


def gather(lab: Lab) -> dict[str, Any] | None:
    """The first agents' profiles and sessions, as the explorer's script reads them."""
    trials = [
        trial
        for trial in lab.simulator.trials
        if trial.split is lab.split and trial.replicates[0].shards[-1].stop == lab.population.count
    ][:MOST_TRIALS]
    if not trials:
        return None
    trials.sort(key=lambda trial: -np.nan_to_num(trial.metrics["n_view"].value))
    first = range(min(MOST_AGENTS, lab.population.count))
    each = sum(
        trial.replicates[0].frame("sessions", first)["shown"].sum() for trial in trials
    ) / len(first)
    count = int(np.clip(MOST_IMPRESSIONS // max(each, 1), 1, len(first)))
    users = lab.population.users_of(np.arange(count)).tolist()
    return {
        "total": lab.population.count,
        "agents": [_profile(lab, user) for user in users],
        "trials": [
            {
                "name": trial.recommender + f" ({trial.setting})" * (trial.setting != "origin"),
                "visits": _visits(lab, trial, count),
            }
            for trial in trials
        ],
    }


def _profile(lab: Lab, user: int) -> dict[str, Any]:
    profiles = lab.mind.profiles
    return {
        "user": str(lab.split.train.user_ids[user]),
        "traits": [
            f"{name} {round(values[user], 2):g} (tier {profiles.tiers[name][user]})"
            for name, values in profiles.traits.items()
            if not np.isnan(values[user])
        ],
        "words": [profiles.character(user), profiles.tastes(user), profiles.habits(user)],
    }


def _visits(lab: Lab, trial: Trial, count: int) -> list[list[dict[str, Any]]]:
    titles = trial.split.train.catalogue.titles
    rows: dict[tuple[int, str], list[dict[Any, Any]]] = defaultdict(list)
    for table in TABLES:
        for row in trial.replicates[0].frame(table, range(count)).to_dict("records"):
            if table == "impressions":
                row["title"] = titles[row["item"]][:200]
            if table == "sessions":
                row["ended"] = ENDINGS[row["ended"]]
            rows[row["agent_id"], table].append(row)
    memory, assumed = lab.config.agents.memory, lab.config.assumptions
    return [
        transcript.visits(
            rows[agent, "impressions"],
            rows[agent, "pages"],
            rows[agent, "sessions"],
            memory,
            assumed,
            "exit" in lab.tables,
        )
        for agent in range(count)
    ]
