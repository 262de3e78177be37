"""Agents' answers to the very impressions that their users were shown in test."""

import numpy as np
import pandas as pd
from scipy import special

from recsandbox.agents.brains import brain_class
from recsandbox.agents.population import Population
from recsandbox.agents.response.model import ResponseModel
from recsandbox.data.split import Split
from recsandbox.environments.checkpoint import InMemory
from recsandbox.environments.job import Job
from recsandbox.environments.model import Simulation
from recsandbox.environments.platform import Platform
from recsandbox.environments.settings import SessionSettings
from recsandbox.experiments.config.schema import Config
from recsandbox.experiments.evaluation import sampling
from recsandbox.experiments.results.schema import empty_shard
from recsandbox.experiments.simulation.context import Lab
from recsandbox.recommenders.adapters.precomputed import PrecomputedLists
from recsandbox.support import draws

MOST_USERS, MOST_ITEMS, MOST_FOR_LLM = 20_000, 60, 20


def replayed(lab: Lab) -> pd.DataFrame:
    """Show each agent its user's held-out impressions, and return them `matched`. No trial records it."""
    assert lab.responses
    split, rows = lab.split, lab.split.future_impressions(lab.config.agents.knows)
    users = np.intersect1d(
        lab.population.order[: min(len(lab.population.users), MOST_USERS)], rows.user
    )
    shown = empty_shard("impressions").to_pandas()
    if len(users):
        pairs, size = split.test.with_pairs(rows.user, rows.item), lab.config.session.page_size
        lists = sampling.own_items(
            pairs, users, MOST_FOR_LLM if lab.is_costly else MOST_ITEMS, lab.config.seed
        )
        session = SessionSettings(
            page_size=size, max_pages=-(-lists.shape[1] // size), early_exit=False
        )
        agents, policy = (
            Population(len(users), users, users),
            PrecomputedLists("test", split.train, users, lists),
        )
        job = Job(agents, lab.resources.brain(lab.config), session)
        stored, shards = InMemory(), agents.shards(lab.config.execution.batch_size)
        Simulation(job, Platform(policy, job.brain.mind.knowledge), shards, stored).step()
        parts = [tables["impressions"] for tables in stored.values()]
        shown = pd.concat(
            [part.to_pandas() for part in parts if len(part)] or [shown], ignore_index=True
        )
    return matched(shown, split, lab.config, lab.responses)


def matched(
    shown: pd.DataFrame, split: Split, config: Config, model: ResponseModel
) -> pd.DataFrame:
    """The simulated impressions that really happened too, with the user's answer as `chosen` and `real`.

    A stated `p_watch` is moved to the real impression's context and position, and to a pair that
    the logger chose. The agent's watches are thinned or added to by as much.
    """
    rows = split.future_impressions(config.agents.knows)
    logged = pd.DataFrame({"user": rows.user, "item": rows.item, "row": np.arange(len(rows))})
    shown = shown.drop_duplicates(["user", "item"]).merge(logged, on=["user", "item"])
    rows, odds = rows.take(shown["row"].to_numpy()), special.logit(shown["p_watch"].to_numpy(float))
    place = (
        model.place_shift(shown, config.session.page_size)
        * brain_class(config.agents.brain).is_fitted
    )
    here, there = special.expit(odds + place), special.expit(odds + model.logged_shift(rows))
    luck = draws.uniform(draws.stream(config.seed, "replay"), shown.pop("row").to_numpy())
    watched = np.where(shown["watched"], ~(luck * here > there), luck * (1 - here) < there - here)
    return shown.assign(
        p_watch=there, watched=watched, rating=shown["would_rate"].where(watched),
        chosen=rows.watched, real=rows.rating.astype(float),
    )  # fmt: skip
