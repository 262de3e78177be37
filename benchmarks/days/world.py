"""Generated worlds with a planted effect of satisfaction on returns, and with none."""

from itertools import product

import pandas as pd

import recsandbox

WORLDS, EFFECTS = 10, (0, 2, 4)


def config_of(effect, seed, folder):
    folder = folder / f"world {effect} {seed}"
    recsandbox.World(items=900, sessions=40, return_effect=effect, clickbait=0.25, seed=seed).save(
        folder
    )
    names = ("production", "clickbait", "honest")
    return {
        "data": {"path": folder / "impressions.csv", "items": folder / "items.csv"},
        "recommenders": [
            {"name": name, "use": "rankings", "path": str(folder / f"{name}.csv")} for name in names
        ],
        "timeline": {"days": 28},
        "compare": {"baseline": "production"},
    }


def true_watches(effect, seed, sign):
    """What each user really watches in 28 days, if the bait comes first (1) or last (-1)."""
    world = recsandbox.World(
        items=900, sessions=28, explore=1e-9, seed=seed, return_effect=effect, clickbait=0.25
    )
    world.logger_scores += sign * 5 * world.is_bait
    return world.log["watched"].sum() / world.users


def recovery(_, develop, folder):
    rows = []
    for effect, seed in product(EFFECTS, range(100, 103) if develop else range(WORLDS)):
        result = recsandbox.run(config_of(effect, seed, folder), folder / f"run {effect} {seed}")
        liking = result.returns.set_index(["outcome", "cause"]).loc["visiting", "liking"]
        totals = result.metrics.query("metric == 'total_watches'").set_index("recommender")["value"]
        settled = result.comparisons.query("metric == 'total_watches' and settled")
        orders = set(zip(settled["better"], settled["worse"], strict=True))
        rows.append({
            "planted": effect,
            "estimate": liking["value"],
            "covered": liking["low"] <= effect <= liking["high"],
            "clickbait wins day 1": "clickbait leads in watches on day 1" in result.verdict,
            "its month over honest's": totals["clickbait"] / totals["honest"],
            "truly": true_watches(effect, seed, 1) / true_watches(effect, seed, -1),
            "it is behind": totals["clickbait"] < totals["honest"],
            "settled to lose": ("honest", "clickbait") in orders,
            "settled to win": ("clickbait", "honest") in orders,
        })  # fmt: skip
    print(pd.DataFrame(rows).groupby("planted").mean().T)
