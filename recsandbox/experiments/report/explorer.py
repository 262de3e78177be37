"""The sessions that the report lets one read, user by user."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from recsandbox.environments.recorder import ENDINGS, FAILED
from recsandbox.experiments.results import transcript
from recsandbox.experiments.results.transcript import TABLES
from recsandbox.experiments.results.trial import Trial
from recsandbox.experiments.simulation.context import Lab

MOST_TRIALS = 8
MOST_USERS, MOST_EXTREMES = 80, 8
MOST_IMPRESSIONS = 5000
"""Keeps the report small however large the run."""


def gather(lab: Lab, first: Sequence[Trial] = (), count: str = "watched") -> dict[str, Any] | None:
    """Some users' profiles and sessions, as the explorer's script reads them.

    It opens with two trials, by default the first two that ran, and includes the users whose `count`
    of a session differs most between those.
    """
    people = lab.population
    trials = [
        trial
        for trial in dict.fromkeys([*first, *lab.simulator.trials])
        if trial.split is lab.split and trial.replicates[0].shards[-1].stop == people.count
    ][:MOST_TRIALS]
    if not trials:
        return None
    agents = np.flatnonzero(people.is_first(np.arange(people.count)))
    totals = [_totals(trial, agents, count) for trial in trials]
    room = int(
        np.clip(MOST_IMPRESSIONS // max(sum(shown.mean() for shown, _ in totals), 1), 1, MOST_USERS)
    )
    gaps = np.nan_to_num(totals[0][1] - totals[:2][-1][1])
    order, most = np.argsort(-gaps, kind="stable"), min(MOST_EXTREMES, max(room // 3, 1))
    winners, losers = order[gaps[order] > 0][:most], order[gaps[order] < 0][::-1][:most]
    came = np.flatnonzero(totals[0][0])
    chosen = np.unique(list(dict.fromkeys([*winners, *losers, *came[:room], 0]))[: max(room, 2)])
    ids = lab.split.train.user_ids[people.users]
    return {
        "total": len(agents),
        "count": count,
        "winners": [[str(ids[at]), gaps[at].item()] for at in winners],
        "losers": [[str(ids[at]), gaps[at].item()] for at in losers],
        "agents": [_profile(lab, user) for user in people.users[chosen].tolist()],
        "trials": [
            {
                "name": trial.recommender + f" ({trial.setting})" * (trial.setting != "origin"),
                "visits": _visits(trial, agents[chosen]),
            }
            for trial in trials
        ],
    }


def _totals(trial: Trial, agents: np.ndarray, count: str) -> tuple[np.ndarray, np.ndarray]:
    """How many items each of these agents was shown, and its `count`, which is NaN if a session failed."""
    shown, counted = np.zeros((2, trial.replicates[0].shards[-1].stop))
    for part in trial.replicates[0].read("sessions"):
        ids = part["agent_id"].to_numpy()
        shown[ids] += part["shown"].to_numpy()
        counted[ids] += np.where(part["ended"].to_numpy() == FAILED, np.nan, part[count].to_numpy())
    return shown[agents], counted[agents]


def _profile(lab: Lab, user: int) -> dict[str, Any]:
    profiles = lab.mind.profiles
    return {
        "user": str(lab.split.train.user_ids[user]),
        "traits": [
            f"{name} {round(values[user], 2):g} (tier {profiles.tiers[name][user]} of 3)"
            for name, values in profiles.traits.items()
            if not np.isnan(values[user])
        ],
        "words": [profiles.character(user), profiles.tastes(user), profiles.habits(user)],
    }


def _visits(trial: Trial, agents: np.ndarray) -> list[list[dict[str, Any]]]:
    titles = trial.split.train.catalogue.titles
    rows: dict[tuple[int, str], list[dict[Any, Any]]] = defaultdict(list)
    for table in TABLES:
        for row in trial.replicates[0].frame(table, agents).to_dict("records"):
            if table == "impressions":
                row["title"] = titles[row["item"]][:200]
            if table == "sessions":
                row["ended"] = ENDINGS[row["ended"]]
            rows[row["agent_id"], table].append(row)
    memory, assumed = trial.config.agents.memory, trial.config.assumptions
    return [
        transcript.visits(
            rows[agent, "impressions"],
            rows[agent, "pages"],
            rows[agent, "sessions"],
            memory,
            assumed,
            bool(trial.responses and trial.responses.exit),
        )
        for agent in agents
    ]
