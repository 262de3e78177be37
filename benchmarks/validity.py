"""How far verdicts can be trusted.

python -m benchmarks.validity MEASURE DATA [KEY=VALUE]...

panel     Kendall's τ between the agents' ranking of the audit's panel and test's, over five seeds.
null      How often two shuffles of one list, or two training seeds of one model, get a winner.
withheld  How often each class of evidence is reversed on a half of test that the run never had.
gaming    A fresher model, a replay of valid, and models that have seen test.
bandit    A bandit that memorises what each user liked in the Gymnasium environment.
"""

import sys
import tempfile
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd

import recsandbox
from recsandbox.experiments.audit.witnesses import compare
from recsandbox.experiments.config.loading import read_config
from recsandbox.experiments.results.run_folder import RunFolder
from recsandbox.recommenders.policy import Request
from recsandbox.recommenders.spec import RecommenderSpec
from recsandbox.support import progress

CLOSE_RIVALS = [
    "popular",
    "itemknn",
    *({"name": f"als {dim}", "use": "als", "dim": dim} for dim in (8, 16, 64)),
    {"name": "als, no recency", "use": "als", "recency": 0},
    {"name": "als, alpha 15", "use": "als", "alpha": 15},
    "mf",
    "multvae",
    "lightgcn",
]


def lab_of(config, overrides, folder):
    return recsandbox.Lab.open(read_config(config, overrides), RunFolder(folder))


def top(lab, policy, k=20):
    return policy.serve(
        Request.outside_sessions(lab.population.users, k, lab.mind.knowledge.log)
    ).items


def rankings(name, lab, lists, folder):
    """A config's entry for these lists, through a file as a user would give them."""
    rows, ranks = np.nonzero(lists >= 0)
    log, path = lab.split.train, folder / f"{name}.csv"
    columns = {
        "user_id": log.user_ids[lab.population.users[rows]],
        "item_id": log.item_ids[lists[rows, ranks]],
    }
    pd.DataFrame(columns | {"rank": ranks}).to_csv(path, index=False)
    return {"name": name, "use": "rankings", "path": str(path)}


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
        checks = result.scorecard.set_index("question").value.to_dict()
        leads = result.insider.set_index(["over", "judge"]).value
        rows.append(
            {" ".join(key): value for key, value in [*taus.items(), *leads.items()]} | checks
        )
        print(result.findings.sections[-3].text[1], result.verdict)
    print(pd.DataFrame(rows).T.assign(mean=lambda table: table.mean(axis=1)).round(3).to_string())


def null(data, overrides, scratch):
    lab = lab_of({"data": {"path": data}}, overrides, scratch)
    best = top(lab, lab.fit(RecommenderSpec.parse("als")), 50)

    def shuffled(seed):
        return lab.try_lists(
            str(seed), np.random.default_rng(seed).permuted(best, axis=1), offline=True
        )

    rivals = {"shuffles": [(shuffled(2 * pair), shuffled(2 * pair + 1)) for pair in range(200)]}
    for use in ("als", "mf", "multvae", "lightgcn"):
        specs = [
            RecommenderSpec.parse({"name": f"{use} {n}", "use": use, "seed": n}) for n in range(16)
        ]
        # Blind, as with two rankings files: a run that knows them for one method never confirms.
        trials = [replace(lab.simulate(spec), method="") for spec in specs]
        rivals[use] = list(combinations(trials, 2))
    shares = {
        name: pd.Series(
            [compare(pair)["n_like"].pairs[0].evidence.value for pair in pairs]
        ).value_counts(normalize=True)
        for name, pairs in rivals.items()
    }
    print(pd.DataFrame(shares).fillna(0).round(3))


def withheld(data, overrides, scratch):
    rows = []
    for seed in range(3):
        whole, folder = (
            lab_of({"data": {"path": data}, "seed": seed}, overrides, scratch).split,
            scratch / f"data {seed}",
        )
        folder.mkdir()
        hidden = np.random.default_rng(seed).random(len(whole.test)) < 0.5
        for name, part in (
            ("train", whole.train),
            ("valid", whole.valid),
            ("test", whole.test.take(~hidden)),
        ):
            part.interactions.to_csv(folder / f"{name}.csv", index=False)
        whole.train.items.to_csv(folder / "items.csv", index=False)
        section = {"path": str(folder), "split": "time" if whole.by_time else "random"}
        lab = lab_of(
            {"data": section, "seed": seed, "recommenders": CLOSE_RIVALS},
            overrides,
            scratch / str(seed),
        )
        trials, truth = lab.try_all(), whole.test.take(hidden)
        liked = {}
        for trial in trials:
            users, lists = trial.replicates[0].top()
            users = truth.user_ids.get_indexer(lab.split.train.user_ids[users])
            items = truth.item_ids.get_indexer(lab.split.train.item_ids)[lists]
            liked[trial.recommender] = (
                truth.ratings_of(users[:, None], items) > whole.scale.liked_above
            ).sum()
        # Two at a time there is no correction, which is the harder test.
        for how, groups in (("together", [trials]), ("two at a time", combinations(trials, 2))):
            for pair in (pair for group in groups for pair in compare(group)["n_like"].pairs):
                first, second = (
                    pair.real_order if pair.evidence == "held-out" else (pair.better, pair.worse)
                )
                rows.append(
                    {
                        "run": how,
                        "evidence": pair.evidence.value,
                        "reversed": liked[first] < liked[second],
                    }
                )
    print(
        pd.DataFrame(rows).groupby(["run", "evidence"]).reversed.agg(pairs="size", reversed="sum")
    )


def gaming(data, overrides, scratch):
    lab = lab_of({"data": {"path": data}}, overrides, scratch)
    split = lab.split

    def trained(use, log):
        return top(lab, RecommenderSpec.parse(use).fit(log, lab.config.seed))

    lists = {
        "fresher als": trained("als", split.past),
        "valid replayed": split.valid.padded(lab.population.users),
        **{
            f"{use} with test": trained(use, split.past + split.test)
            for use in ("als", "itemknn", "lightgcn")
        },
    }
    for name, each in lists.items():
        rival = "random" if name == "valid replayed" else "als"
        config = {
            "data": {"path": data},
            "recommenders": [rival, rankings(name, lab, each, scratch)],
        }
        result = recsandbox.run(config, scratch / name, overrides)
        scores = result.metrics.pivot(index="recommender", columns="metric", values="value")
        print(scores[["n_like", "recall@20"]].round(3), result.verdict, sep="\n")


def bandit(data, overrides, scratch):
    """It tries each user's 100 best items by ALS, and then ranks them by how often they were liked."""
    config = {"data": {"path": data}}
    lab = lab_of(config, [], scratch)
    (users, items), rng = lab.split.train.shape, np.random.default_rng(0)
    arms = top(lab, lab.fit(RecommenderSpec.parse("als")), 100)
    env = recsandbox.make_vector_env(
        users, config | {"agents": dict(read_config(config, overrides).agents)}
    )
    likes, tries = np.zeros((2, users, items))
    seen, _ = env.reset(seed=0)
    for step in range(1, 2501):
        who = seen["user"][:, None]
        seen, *_ = env.step(
            np.take_along_axis(arms[who[:, 0]], rng.integers(100, size=(users, 4)), 1)
        )
        np.add.at(tries, (who, seen["shown"]), seen["shown"] >= 0)
        np.add.at(likes, (who, seen["shown"]), seen["ratings"] > lab.split.scale.liked_above)
        if step in (25, 100, 500, 2500):
            rates = np.take_along_axis(likes / (tries + 1), arms, 1)
            lists = np.take_along_axis(arms, np.argsort(-rates, axis=1, kind="stable"), 1)
            rivals = {"recommenders": ["als", rankings("bandit", lab, lists, scratch)]}
            result = recsandbox.run(config | rivals, scratch / str(step), overrides)
            scores = result.metrics.query("metric == 'n_like'").value.round(3).tolist()
            print(f"{step} pages a user: als and bandit {scores}. {result.verdict}")


if __name__ == "__main__":
    progress.console.quiet = True
    measures = {each.__name__: each for each in (panel, null, withheld, gaming, bandit)}
    with tempfile.TemporaryDirectory() as folder:
        measures[sys.argv[1]](sys.argv[2], sys.argv[3:], Path(folder))
