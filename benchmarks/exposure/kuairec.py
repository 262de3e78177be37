"""KuaiRec (Gao et al., CIKM 2022): a block of users who were shown nearly every one of its videos."""

import shutil
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import stats

import recsandbox
from benchmarks.exposure import panels
from benchmarks.validity import lab_of
from recsandbox.experiments.audit import witnesses

SESSION = {"early_exit": False}
DRAWS = 20


class Block:
    """The block's truth, and a panel's lists for half of its users."""

    def __init__(self, data, panel, scratch):
        self.log_file, self.items_file = data / "log.parquet", data / "items.csv"
        log, liked = (
            panels.whole_log(self.log_file, self.items_file),
            pd.read_parquet(data / "full_positives.parquet"),
        )
        self.users, self.items = np.unique(liked.user_id), np.unique(liked.item_id)
        self.truth = np.zeros((self.users.max() + 1, self.items.max() + 1), bool)
        self.truth[liked.user_id, liked.item_id] = True
        self.judged = panels.half_of(self.users, panel)
        users, items = log.user_ids.get_indexer(self.judged), log.item_ids.get_indexer(self.items)
        self.popularity = log.popularity[items] / log.popularity[items].sum()
        self.rankers = panels.entries(
            panels.ranked(panel, log, users, items, 20), log, users, scratch
        )
        self.seeds = range(DRAWS) if panel == "develop" else range(200, 200 + DRAWS)

    def answered(self, pairs):
        return pairs.assign(watched=self.truth[pairs.user_id, pairs.item_id] * 1)

    def impressions(self, each, by_popularity, seed, users=None):
        rng, users = np.random.default_rng(seed), self.users if users is None else users
        chances = (
            self.popularity if by_popularity else np.full(len(self.items), 1 / len(self.items))
        )
        drawn = np.concatenate([rng.choice(len(chances), each, False, chances) for _ in users])
        pairs = {
            "user_id": users.repeat(each),
            "item_id": self.items[drawn],
            "propensity": chances[drawn],
        }
        return self.answered(pd.DataFrame(pairs))

    def tried(self, data, rankers, scratch):
        """The trials, and the true watch rate of each one's pages."""
        shutil.rmtree(scratch / "run", ignore_errors=True)
        config = {
            "data": data | {"items": self.items_file},
            "recommenders": rankers,
            "session": SESSION,
        }
        trials = lab_of(config, [], scratch / "run").try_all()
        return trials, np.array(
            [self.answered(panels.pages(each)).watched.mean() for each in trials]
        )

    def with_sample(self, sample, scratch):
        sample.to_parquet(scratch / "sample.parquet")
        return {"path": self.log_file, "random_sample": str(scratch / "sample.parquet")}


def ranking(data, panel, scratch):
    block, rows = Block(data, panel, scratch), []
    for setting, each, by_popularity in (
        ("10 by popularity", 10, True),
        ("3 uniform", 3, False),
        ("3 uniform, as random_sample", 3, False),
    ):
        for seed in block.seeds:
            shown = block.impressions(each, by_popularity, seed)
            given = shown.drop(columns="propensity")
            data = (
                block.with_sample(given, scratch)
                if "sample" in setting
                else {"path": given, "history": block.log_file}
            )
            trials, truth = block.tried(data, block.rankers, scratch)
            rates, pages = (
                [each.metrics["p_view"] for each in trials],
                list(map(panels.lists_of, block.rankers)),
            )
            judges = {
                "agents": [rate.value for rate in rates],
                "SNIPS": [panels.snips(each, shown) for each in pages],
                "offline precision": [
                    len(each.merge(shown.query("watched == 1"))) / len(each) for each in pages
                ],
            }
            gaps = [
                (rates[a] - rates[b], truth[a] - truth[b])
                for a, b in combinations(range(len(rates)), 2)
            ]
            true = dict(zip((each.recommender for each in trials), truth, strict=True))
            settled = [pair for pair in witnesses.compare(trials)["p_view"].pairs if pair.settled]
            checks = {
                "coverage": np.mean([gap.low <= real <= gap.high for gap, real in gaps]),
                "settled": len(settled),
                "settled wrongly": sum(true[pair.better] < true[pair.worse] for pair in settled),
            }
            for judge, values in judges.items():
                values = np.nan_to_num(values, nan=shown.watched.mean())
                found = {
                    "τ": stats.kendalltau(values, truth).statistic,
                    "error": abs(values - truth).mean(),
                }
                rows.append(
                    {"setting": setting, "judge": judge}
                    | found
                    | (checks if judge == "agents" else {})
                )
    print(pd.Series(true).sort_values())
    table = pd.DataFrame(rows).groupby(["setting", "judge"])
    print(table.mean().join(table.τ.min().rename("lowest τ")))


def pilot(data, panel, scratch):
    """The error in the gaps among the three rankers that a choice log favours, by the size of a sample."""
    block, rows = Block(data, panel, scratch), []
    wanted = (
        ("popular", "als 16", "itemknn")
        if panel == "develop"
        else ("popular", "als 64", "lightgcn")
    )
    rankers = [entry for entry in block.rankers if entry["name"] in wanted]
    config = {"study": "pilot", "recommenders": rankers, "session": SESSION}
    config["data"] = {"path": block.log_file, "items": block.items_file}
    for each in (1, 3, 9, 27, 81):
        for seed in block.seeds[:10]:
            samples = {
                "uniform": block.impressions(each, False, seed, block.judged).drop(
                    columns="propensity"
                )
            }
            if each <= 9:
                size = {"pilot": {"impressions": each * len(block.judged)}, "seed": seed}
                samples["pilot"] = block.answered(
                    recsandbox.run(config | size, scratch / f"{each} {seed}").pilot
                )
            for design, sample in samples.items():
                trials, truth = block.tried(block.with_sample(sample, scratch), rankers, scratch)
                weighted = sample.assign(propensity=sample.get("propensity", 1))
                for judge, values in (
                    ("agents", [trial.metrics["p_view"].value for trial in trials]),
                    ("SNIPS", [panels.snips(panels.pages(trial), weighted) for trial in trials]),
                ):
                    errors = np.nan_to_num(values, nan=sample.watched.mean()) - truth
                    squares = np.mean([(a - b) ** 2 for a, b in combinations(errors, 2)])
                    rows.append(
                        {
                            "impressions": len(sample),
                            "judge": judge,
                            "design": design,
                            "error": squares,
                        }
                    )
    print(dict(zip((trial.recommender for trial in trials), truth.round(3).tolist(), strict=True)))
    print(pd.DataFrame(rows).pivot_table("error", "impressions", ["judge", "design"]) ** 0.5)
