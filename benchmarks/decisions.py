"""How far segments and the gate can be trusted.

python -m benchmarks.decisions MEASURE [DATA]

harm    In generated worlds, whether the segment that a winning candidate harms is named, and no other.
random  How often one of 20 random groups of users, or of 10 of items, is named, in 200 draws.
gate    How often candidates of known quality pass the gate, over ten seeds.
"""

import numpy as np
import pandas as pd

import recsandbox
from benchmarks.measures import chosen
from benchmarks.validity import lab_of
from recsandbox.experiments.studies.compare.study import Compare


def world_config(folder, candidate):
    data = {key: folder / f"{key}.csv" for key in ("items", "users")}
    rankers = [
        {"name": name, "use": "rankings", "path": str(folder / f"{name}.csv")}
        for name in ("production", candidate)
    ]
    return {"data": data | {"path": folder / "impressions.csv"}, "recommenders": rankers}


def harm(_, scratch):
    rows = []
    for seed in range(100, 120):
        world, folder = recsandbox.World(seed=seed), scratch / str(seed)
        world.save(folder)
        for candidate in ("faulty", "candidate"):
            compare = {"compare": {"segments": ["device", "plan", "activity"]}}
            result = recsandbox.run(world_config(folder, candidate) | compare, folder / candidate)
            named = result.segments.dropna(subset="finding").set_index("group").finding
            shown = result.impressions.merge(world.user_table)
            truth = shown.assign(chance=world.chances[shown.user_id, shown.item_id]).pivot_table(
                "chance", "device", "recommender"
            )
            rows.append({
                "candidate": candidate,
                "wins": result.verdict.startswith(f"{candidate} wins"),
                "tv truly loses": truth[candidate]["tv"] < truth["production"]["tv"],
                "tv is named": "device is tv" in result.verdict,
                "as certain": named.get("tv") == "loses",
                "another is named": bool(set(named.index) - {"tv"}),
            })  # fmt: skip
    print(pd.DataFrame(rows).groupby("candidate").sum().T)


def random(data, scratch):
    recsandbox.World(seed=100).save(scratch / "world")
    explores = {"name": "explores", "use": "als", "explore": 0.3}
    cases = {
        "a winner": ["popular", "als"],
        "a close rival": ["als", "itemknn"],
        "a loser": ["als", explores],
    }
    configs = {
        case: {"data": {"path": data}, "recommenders": rivals} for case, rivals in cases.items()
    }
    configs["a generated world's winner"] = world_config(scratch / "world", "candidate")
    rng, rows = np.random.default_rng(0), []
    for case, config in configs.items():
        lab = lab_of(config, [], scratch / case)
        (users, items), table = lab.split.train.shape, lab.split.train.catalogue.table
        for _ in range(200):
            lab.split.users = pd.DataFrame(
                {f"u{size}": rng.integers(size, size=users) for size in (2, 3, 5, 10)}
            )
            table["maker"] = rng.integers(10, size=items)
            lab.simulator.trials.clear()
            Compare(segments=[*lab.split.users, "maker"]).conduct(lab)
            found = lab.tables["segments"]
            own = found[found.metric == ("n_view" if lab.responses else "n_like")].dropna(
                subset="difference"
            )
            of_items = own.segment == "maker"
            rows.append({
                "case": case,
                "any is named": own.finding.notna().any(),
                "of users": own.finding[~of_items].notna().any(),
                "of items": own.finding[of_items].notna().any(),
                "any lift is negative": (own.difference < 0).any(),
                "any interval is below zero": (own.difference_high < 0).any(),
            })  # fmt: skip
    print(pd.DataFrame(rows).groupby("case", sort=False).mean())


def gate(data, scratch):
    candidates = {
        "als": "als",
        "random": "random",
        **{
            f"explores {share}": {"use": "popular", "explore": share} for share in (0.01, 0.05, 0.2)
        },
    }
    rows = []
    for seed in range(10):
        for name, use in candidates.items():
            rival = {"name": "candidate"} | (use if isinstance(use, dict) else {"use": use})
            config = {"data": {"path": data}, "seed": seed, "recommenders": ["popular", rival]}
            result = recsandbox.run(
                config | {"compare": {"gate": {"n_like": 0.02}}}, scratch / f"{name} {seed}"
            )
            rows.append(
                {
                    "candidate": name,
                    "outcome": result.gate.outcome[0],
                    "real": result.lifts.held_out[0],
                }
            )
    table = pd.DataFrame(rows)
    print(
        pd.crosstab(table.candidate, table.outcome).assign(
            held_out_lift=table.groupby("candidate").real.mean()
        )
    )


if __name__ == "__main__":
    with chosen(__doc__, {each.__name__: each for each in (harm, random, gate)}) as (
        measure,
        data,
        _,
        scratch,
    ):
        measure(data, scratch)
