"""Moving tastes and `sequential`, on a log that is split by time."""

import time

import numpy as np
import pandas as pd
from scipy import special

import recsandbox
from benchmarks.days.common import by_thirds, evidence, lab_of, tables
from recsandbox.data.history import History
from recsandbox.environments.session import Sessions
from recsandbox.experiments.evaluation.estimates import Estimate
from recsandbox.recommenders.policy import Request
from recsandbox.recommenders.spec import RecommenderSpec

AHEAD, K = 5, 10


def fed(lab):
    """For each user with ten test rows: the second half of them, and the agent's ten likeliest items
    with their chances, before and after the first half is written to its memory."""
    test, known = History.of(lab.split.test), lab.mind.knowledge
    users = np.flatnonzero(np.diff(test.starts) >= 2 * AHEAD).astype(np.int32)
    items, brain = np.arange(known.log.shape[1], dtype=np.int32), lab.resources.brain(lab.config)
    memory = Sessions(users, users, brain, lab.config.session).memory
    for row, user in enumerate(users):
        own = test.item[test.starts[user] : test.starts[user + 1]]
        first, rows, found = own[None, : len(own) // 2], np.array([row]), []
        for _ in ("frozen", "fed"):
            odds = brain.taste.predict(users[rows], items[None], memory.recent.take(rows))[0][:, 0]
            odds[known.log.item[known.log.rows_of(user)]] = odds[first] = -np.inf
            top = np.argpartition(-odds, K)[:K]
            found.append((top, special.expit(odds[top])))
            memory.write(rows, first, first >= 0, first * np.nan, np.zeros((1, 3)))
        yield user, own[len(own) // 2 :], *found


def drift(path, develop, folder):
    data = tables(path, develop, "time") | {"split": "time"}
    events, rng, found = data["path"], np.random.default_rng(0), {}
    shuffled = events.assign(
        timestamp=events.groupby("user_id")["timestamp"].transform(rng.permutation)
    )
    for name, rows in (("in order", events), ("shuffled", shuffled)):
        lab = lab_of({"data": data | {"path": rows}}, folder)
        users, later, *judges = zip(*fed(lab), strict=True)
        frozen, moved = (
            lab.mean(
                [
                    np.isin(top, rest[:AHEAD]).mean()
                    for (top, _), rest in zip(each, later, strict=True)
                ],
                users,
            )
            for each in judges
        )
        found[name] = {"users": len(users), "frozen": frozen.value, "fed": moved.value} | (
            moved / frozen
        ).row()
    print(
        f"Precision@{K} on the next {AHEAD} rows, and its ratio",
        pd.DataFrame(found).T.round(4),
        sep="\n",
    )
    calibration(data, folder)


def calibration(data, folder):
    """A chance is for as many rows as test has. So the log is cut early, and that many follow the fed half."""
    parts = lab_of({"data": data}, folder).split
    whole, lab = (
        History.of(parts.past + parts.test),
        lab_of({"data": data | {"path": parts.past.interactions}}, folder),
    )
    rows = []
    for user, rest, *judges in fed(lab):
        own = whole.item[whole.starts[user] : whole.starts[user + 1]]
        ahead = own[np.flatnonzero(own == rest[0])[0] :][: lab.split.test.activity[user]]
        rows.append([(stated, np.isin(top, ahead)) for top, stated in judges])
    for name, (stated, real) in zip(
        ("frozen", "fed"), np.moveaxis(rows, 0, 2).reshape(2, 2, -1), strict=True
    ):
        print(
            f"{name}: stated {stated.mean():.3f}, real {real.mean():.3f}", by_thirds(stated, real)
        )


def next_item(path, develop, folder):
    data = tables(path, develop, "time")
    for shares in (None, [0.6, 0.2, 0.2]):
        split = lab_of({"data": data | {"split": "last", "shares": shares}}, folder).split
        users = np.flatnonzero(split.test.activity).astype(np.int32)
        print(f"NDCG@{K}, with {len(split.valid)} rows in valid")
        for name in ("popular", "als", "sequential"):
            started = time.perf_counter()
            policy = RecommenderSpec.parse(name).fit(split.train, 0)
            seconds = time.perf_counter() - started
            top = policy.serve(Request.outside_sessions(users, K, split.past)).items
            gains = (split.test.find(users[:, None], top) >= 0) @ (1 / np.log2(np.arange(K) + 2))
            ndcg = Estimate.of(gains, users, split.train.shape[0])
            print(f"  {name}: {ndcg.value:.4f} ±{ndcg.half_width:.4f}, trained in {seconds:.1f} s")
    rivals = ["sequential", {"name": "frozen", "use": "sequential", "frozen": True}]
    result = recsandbox.run(
        {"data": data | {"split": "time"}, "recommenders": rivals}, folder / "run"
    )
    print(
        result.metrics.query("metric == 'n_like'"),
        evidence(result, "n_like"),
        result.scorecard,
        sep="\n",
    )
