"""Small data whose right answers are known, and other things that many tests need."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from recsandbox.agents.brains.base import AgentContext
from recsandbox.agents.brains.fitted import FittedBrain
from recsandbox.agents.settings import AgentSettings, Assumptions
from recsandbox.data.loading import load
from recsandbox.data.settings import DataSettings
from recsandbox.environments.session import Sessions
from recsandbox.environments.settings import SessionSettings
from recsandbox.support.storage import cache_folder

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared" / "data"
CASES = ROOT / "tests" / "cases"
GENRES = ("Action", "Comedy", "Drama", "Horror")
COMMAND = [sys.executable, "-m", "recsandbox"]

needs_real_data = pytest.mark.skipif(not SHARED.is_dir(), reason="the research data is not here")


def world(users=160, items=160, rows_each=30, seed=0):
    """User u favours the items of genre u % 4, and rates them higher. Low ids are more popular."""
    rng = np.random.default_rng(seed)
    item_ids, rows = np.arange(1, items + 1), []
    for user in range(1, users + 1):
        own = item_ids % 4 == user % 4
        odds = np.where(own, 12, 1) / (item_ids + 20)
        size = rng.integers(rows_each // 2, rows_each * 3 // 2)
        for item in rng.choice(item_ids, size, replace=False, p=odds / odds.sum()):
            mean = 2.2 + 1.6 * own[item - 1] + 0.3 * (item % 3 - 1)
            rating = np.clip(round(rng.normal(mean, 0.8)), 1, 5)
            rows.append((user, 1000 + item, rating, 10**9 + rng.integers(10**7)))
    catalogue = pd.DataFrame({
        "item_id": 1000 + item_ids,
        "title": [f"Film {item} ({1960 + item % 50})" for item in item_ids],
        "genres": [GENRES[item % 4] for item in item_ids],
    })  # fmt: skip
    return pd.DataFrame(rows, columns=["user_id", "item_id", "rating", "timestamp"]), catalogue


def split_of(path, **settings):
    return load(DataSettings.parse({"path": path} | settings))


def mind_of(split, assumptions=None, **agents):
    settings = AgentSettings(**agents)
    return AgentContext(
        split.knowledge(settings.knows), settings, Assumptions(**assumptions or {}), 0, None, None
    )


def brain_of(split, assumptions=None, **agents):
    return FittedBrain(mind_of(split, assumptions, **agents))


def sessions_of(brain, **session):
    """A session for each user, not yet begun."""
    users = np.arange(brain.mind.knowledge.log.shape[0])
    return Sessions(users, users, brain, SessionSettings.model_construct(**session))


def command(*arguments, **options):
    words = [*COMMAND, *map(str, arguments)]
    return subprocess.run(words, capture_output=True, text=True, check=False, **options)


def assert_same_tables(first, second):
    for name in ("impressions", "sessions", "pages", "metrics"):
        pd.testing.assert_frame_equal(first[name], second[name], check_exact=True)


def value(result, metric, recommender, condition="origin"):
    table = result.metrics.set_index(["metric", "recommender", "condition"])
    return table.loc[metric, recommender, condition]


def forget_replies():
    for file in cache_folder().glob("replies.sqlite*"):
        file.unlink()


def rankings(name, rows, folder):
    """A config's entry for a table of user_id and item_id, ranked in its own order."""
    path = folder / f"{name}.csv"
    rows[["user_id", "item_id"]].assign(rank=np.arange(len(rows))).to_csv(path, index=False)
    return {"name": name, "use": "rankings", "path": str(path)}


def pair(result, metric="n_like"):
    """The one comparison of a run with two recommenders."""
    (row,) = result.comparisons[result.comparisons.metric == metric].itertuples()
    return row


def row(table, *labels):
    return table.set_index(list(table)[: len(labels)]).sort_index().loc[labels]


DAY, MIDNIGHT = 86_400, 1_700_006_400


def drifting(users=300, items=300, rows_each=30, seed=0):
    """Items lie on a ring, and each user walks along it in small steps. Genres are arcs of it."""
    rng = np.random.default_rng(seed)
    walks = (
        rng.integers(items, size=(users, 1)) + rng.integers(1, 5, (users, rows_each)).cumsum(1)
    ) % items
    user, step = np.indices(walks.shape).reshape(2, -1)
    log = pd.DataFrame({"user_id": user, "item_id": walks.ravel(), "timestamp": MIDNIGHT + step})
    return {
        "path": log,
        "items": pd.DataFrame(
            {"item_id": range(items), "genres": [f"G{item // 25}" for item in range(items)]}
        ),
    }


def shop(users=200, items=150, days=80, seed=0):
    """Households visit at their own rates, and mostly buy their own staples. A product's price is its id."""
    rng, rows = np.random.default_rng(seed), []
    for user in range(users):
        weights = rng.gamma(0.08, size=items) / (np.arange(items) + 20) + 2e-4
        for day in np.flatnonzero(rng.random(days) < rng.beta(1.5, 5)):
            basket = rng.choice(items, 3, replace=False, p=weights / weights.sum())
            rows += [
                (user, item + 1, MIDNIGHT + day * DAY + 100 * user, day, item + 1)
                for item in basket
            ]
    return pd.DataFrame(rows, columns=["user_id", "item_id", "timestamp", "basket_id", "price"])


def news(users=400, days=20, seed=0):
    """Ten articles a day, whose ids start with their day. Each is a quarter as likely on every next day."""
    rng, rows, published = np.random.default_rng(seed), [], np.arange(10 * days) // 10
    for user in range(users):
        for day in range(rng.integers(days) * (user % 4 == 0), days):
            if rng.random() < 0.4:
                weights = np.where(published <= day, 0.25 ** np.abs(day - published), 0)
                read = rng.choice(len(weights), 2, replace=False, p=weights / weights.sum())
                rows += [(user, item, MIDNIGHT + day * DAY + 200 * user, day) for item in read]
    return pd.DataFrame(rows, columns=["user_id", "item_id", "timestamp", "session_id"])
