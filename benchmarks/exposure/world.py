"""Generated worlds: is what was planted found again?"""

import pandas as pd

import recsandbox
from benchmarks.exposure import panels


def recovery(_, panel, scratch):
    rows = []
    for seed in range(20) if panel == "develop" else range(100, 120):
        world, folder = recsandbox.World(seed=seed), scratch / str(seed)
        world.save(folder)
        rankers = [
            {"name": name, "use": "rankings", "path": str(folder / f"{name}.csv")}
            for name in ("production", "candidate")
        ]
        for log in ("with propensities", "without"):
            columns = {"propensity": ""} if log == "without" else {}
            data = {
                "path": folder / "impressions.csv",
                "items": folder / "items.csv",
                "columns": columns,
            }
            result = recsandbox.run(
                {"data": data, "recommenders": ["popular", "als", *rankers]}, folder / log
            )
            scores = result.metrics.pivot(index="recommender", columns="metric", values="value")
            pages = result.impressions.groupby("recommender")[["user_id", "item_id"]]
            truth = pages.apply(
                lambda shown, world=world: world.chances[shown.user_id, shown.item_id].mean()
            )
            weighted = world.log.assign(**dict.fromkeys(columns, 1))
            curve, exits = result.examination[1:], result.exit
            rows.append({
                "log": log,
                "curve covered": _covered(curve, world.examination[1:]),
                "curve over the truth": (curve.value / world.examination[1:]).mean(),
                "exit covered": _covered(exits, world.exit_chance(exits.skips_in_a_row)),
                "buried is truly best": truth.idxmax() == "candidate",
                "and by agents": result.verdict.startswith("candidate wins"),
                "by SNIPS": pages.apply(panels.snips, weighted).idxmax() == "candidate",
                "by recall": scores["recall@20"].idxmax() == "candidate",
            })  # fmt: skip
    print(pd.DataFrame(rows).groupby("log").mean().T)


def _covered(table, truth):
    return ((table.low <= truth) & (truth <= table.high)).mean()
