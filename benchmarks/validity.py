"""How well agents rank the panel over five splits, and how often a winner is declared by chance.

python benchmarks/validity.py panel DATA [KEY=VALUE]...
python benchmarks/validity.py null DATA [KEY=VALUE]...
"""

import sys
import tempfile
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd

import recsandbox
from recsandbox.experiments.config import read_config
from recsandbox.experiments.folder import RunFolder
from recsandbox.experiments.statistics import Estimate
from recsandbox.recommenders.feed import Request
from recsandbox.recommenders.layers import Fixed
from recsandbox.recommenders.spec import RecommenderSpec
from recsandbox.support import progress


def panel(data, overrides, scratch):
    rows = []
    for seed in range(5):
        config = {
            "study": "audit",
            "seed": seed,
            "data": {"path": data},
            "audit": {"sensitivity": False},
        }
        result = recsandbox.run(config, scratch / str(seed), overrides)
        taus = result.validity.set_index(["outcome", "members"]).stack()
        row = {" ".join(key): tau for key, tau in taus.items()}
        row["calibration error"] = result.scorecard.value[1]
        rows.append(row | {f"lead {at}": lead for at, lead in enumerate(result.insider.value)})
        print(result.findings.sections[-3].text[1], result.verdict)
    print(pd.DataFrame(rows).T.assign(mean=lambda table: table.mean(axis=1)).round(3))


def null(data, overrides, scratch):
    lab = recsandbox.Lab(read_config({"data": {"path": data}}, overrides))
    lab.folder, users = RunFolder(scratch), lab.crowd.users
    top = lab.fit(RecommenderSpec.parse("als")).rank(Request.outside_sessions(users, 50))

    def shuffled(seed):
        feed = Fixed("", lab.split.train, users, np.random.default_rng(seed).permuted(top, axis=1))
        return lab.trial(str(seed), lambda _: feed).metrics["n_like"]

    winners = [(shuffled(2 * pair) - shuffled(2 * pair + 1)).p_value < 0.05 for pair in range(200)]
    print(f"shuffled lists: a winner in {np.mean(winners):.1%} of 200 comparisons")
    rng = np.random.default_rng(0)
    for use in ("als", "mf", "multvae", "lightgcn"):
        specs = [
            RecommenderSpec.parse({"name": f"{use} {seed}", "use": use, "seed": seed})
            for seed in range(16)
        ]
        each = [
            lab.vary("", {"training_seeds": 1}).simulate(s, offline=False).metrics["n_like"]
            for s in specs
        ]
        rates = [np.mean([(a - b).p_value < 0.05 for a, b in combinations(each, 2)])]
        for seeds in (2, 3):
            sides = (rng.choice(each, (2, seeds), replace=False) for _ in range(400))
            rates.append(
                np.mean(
                    [
                        (Estimate.over_seeds(a) - Estimate.over_seeds(b)).p_value < 0.05
                        for a, b in sides
                    ]
                )
            )
        print(
            f"{use} against itself, with 1, 2 and 3 training seeds a side:",
            *map("{:.1%}".format, rates),
            flush=True,
        )


if __name__ == "__main__":
    progress.console.quiet = True
    with tempfile.TemporaryDirectory() as folder:
        {"panel": panel, "null": null}[sys.argv[1]](sys.argv[2], sys.argv[3:], Path(folder))
