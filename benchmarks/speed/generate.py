"""Generated logs for timing: long-tailed, with tastes by genre. They say nothing of behaviour."""

import sys

import numpy as np
import pandas as pd

GENRES = 18


def long_tailed(rows, users, items, seed=0):
    """About `rows` distinct rows, and an item table."""
    rng = np.random.default_rng(seed)
    activity = rng.lognormal(0, 1, users)
    counts = np.minimum(
        5 + rng.poisson(activity * (1.2 * rows / users - 5) / activity.mean()), items // 4
    )
    user = np.repeat(np.arange(users), counts)
    appeal = 1 / (np.arange(items // GENRES) + 15)
    genre = np.where(
        rng.random(len(user)) < 0.4,
        (user + rng.integers(3, size=len(user))) % GENRES,
        rng.integers(GENRES, size=len(user)),
    )
    item = rng.choice(len(appeal), len(user), p=appeal / appeal.sum()) * GENRES + genre
    stars = (
        rng.normal(3.5, 0.4, users)[user]
        + rng.normal(0, 0.5, items)[item]
        + rng.normal(0, 0.8, len(user))
    )
    log = pd.DataFrame(
        {"user_id": user, "item_id": item, "rating": np.clip(stars.round(), 1, 5).astype(int)}
    )
    log = log.assign(timestamp=10**9 + rng.integers(10**8, size=len(log))).drop_duplicates(
        ["user_id", "item_id"]
    )
    return log.sample(min(rows, len(log)), random_state=seed), catalogue_of(items)


def catalogue_of(items):
    ids = np.arange(items)
    titles = [f"Item {i} ({1950 + i % 70})" for i in ids]
    return pd.DataFrame(
        {"item_id": ids, "title": titles, "genres": [f"Genre {i % GENRES}" for i in ids]}
    )


def impressions(rows, users, items, seed=0):
    """`rows` impressions in sessions of ten, with positions and propensities, and an item table."""
    rng = np.random.default_rng(seed)
    activity, appeal = rng.lognormal(0, 1, users), 1 / (np.arange(items) + 100)
    visitor = rng.choice(users, rows // 10, p=activity / activity.sum())
    session, position = np.divmod(np.arange(rows), 10)
    user, item = visitor[session], rng.choice(items, rows, p=appeal / appeal.sum())
    odds = rng.normal(-2, 0.5, items)[item] + (user % GENRES == item % GENRES) - position / 10
    log = {
        "user_id": user,
        "item_id": item,
        "timestamp": 10**9 + rng.integers(10**7, size=len(visitor))[session] + 20 * position,
        "session_id": session,
        "position": position,
        "propensity": appeal[item] / appeal.sum(),
        "clicked": rng.logistic(size=rows) < odds,
    }
    return pd.DataFrame(log), catalogue_of(items)


def like(split, users, seed=0):
    """A log of `users` distinct users on a real catalogue: each keeps a random part of a real history."""
    rng, real = np.random.default_rng(seed), split.train + split.held_out
    model = rng.integers(real.shape[0], size=users)
    counts = np.minimum(real.activity[model], 60)
    user = np.repeat(np.arange(users), counts)
    rows = real.starts[model[user]] + rng.integers(real.activity[model[user]])
    log = real.interactions.sort_values(["user_id", "item_id"]).iloc[rows].assign(user_id=user)
    return log.drop_duplicates(["user_id", "item_id"]), real.items


if __name__ == "__main__":
    folder, kind, *sizes = sys.argv[1:]
    log, catalogue = (long_tailed if kind == "ratings" else impressions)(*map(int, sizes))
    catalogue.to_csv(f"{folder}/items.csv", index=False)
    if kind == "ratings":
        log.to_csv(f"{folder}/ratings.csv", index=False)
    else:
        log.to_parquet(f"{folder}/impressions.parquet", index=False)
