"""Rankers, good, bad and odd, trained on a choice log. One panel is for developing, one for reporting."""

import numpy as np
import pandas as pd
from scipy import sparse

from recsandbox.data import linalg
from recsandbox.data.loading import load
from recsandbox.data.settings import DataSettings
from recsandbox.data.topk import top_k
from recsandbox.recommenders.spec import RecommenderSpec

PANELS = {
    "develop": {
        "random": {},
        "popular": {"popular": 1},
        "genres": {"genres": 1},
        "popular genres": {"genres": 1, "popular": 1},
        "svd 8": {"svd 8": 1},
        "svd 40": {"svd 40": 1},
        "svd 128": {"svd 128": 1},
        "als 16": {"als 16": 1},
        "als 16, noisy": {"als 16": 1, "noise": 1},
        "itemknn": {"itemknn": 1},
        "mf": {"mf": 1},
        "popular, noisy": {"popular": 1, "noise": 0.7},
        "svd 40, niche": {"svd 40": 1, "popular": -0.5},
    },
    "report": {
        "random": {},
        "popular": {"popular": 1},
        "genres": {"genres": 1},
        "svd 2": {"svd 2": 1},
        "svd 20": {"svd 20": 1},
        "svd 64": {"svd 64": 1},
        "svd 200": {"svd 200": 1},
        "als 64": {"als 64": 1},
        "als 8, noisy": {"als 8": 1, "noise": 2},
        "als 64, niche": {"als 64": 1, "popular": -0.7},
        "lightgcn": {"lightgcn": 1},
        "multvae": {"multvae": 1},
        "itemknn by genre": {"itemknn": 1, "genres": 1},
        "popular, very noisy": {"popular": 1, "noise": 1.2},
    },
}
"""Each ranker adds up standardised scores with these weights."""


def whole_log(path, items):
    split = load(DataSettings.parse({"path": path, "items": items}))
    return split.train + split.held_out


def half_of(ids, panel):
    return ids[ids % 2 == (panel == "report")]


def entries(lists, log, users, folder):
    """A config's entries for these users' lists, through files as a user would give them."""
    for name, items in lists.items():
        rows, ranks = np.indices(items.shape).reshape(2, -1)
        ids = {"user_id": log.user_ids[users[rows]], "item_id": log.item_ids[items.ravel()]}
        pd.DataFrame(ids | {"rank": ranks}).to_parquet(folder / f"{name}.parquet")
    return [
        {"name": name, "use": "rankings", "path": str(folder / f"{name}.parquet")} for name in lists
    ]


def pages(trial):
    """The user and item ids of all that a trial showed."""
    shown, log = trial.frame("impressions"), trial.split.train
    return pd.DataFrame(
        {"user_id": log.user_ids[shown["user"]], "item_id": log.item_ids[shown["item"]]}
    )


def lists_of(entry):
    return pd.read_parquet(entry["path"])[["user_id", "item_id"]]


def snips(shown, impressions):
    """The plain off-policy estimate of these pages' watch rate, from all of the impressions."""
    own = impressions.merge(shown)
    return np.average(own.watched, weights=1 / own.propensity) if len(own) else np.nan


def ranked(panel, log, users, allowed, k):
    """Each ranker's top `k` of the `allowed` items for these user rows, without what they chose."""
    scorers, rng, lists = {}, np.random.default_rng(0), {}
    for name, parts in PANELS[panel].items():
        blocks = []
        for block in linalg.blocks(len(users), log.shape[1], 1 << 24):
            shape = len(users[block]), len(allowed)
            total = 1e-4 * rng.random(shape)
            for part, weight in parts.items():
                if part not in scorers:
                    scorers[part] = _scorer(part, log, rng)
                scores = scorers[part](users[block])[:, allowed]
                total += weight * scores / (scores.std(axis=1, keepdims=True) + 1e-9)
            seen = sparse.csr_matrix(log.matrix[users[block]][:, allowed])
            blocks.append(allowed[top_k(total, k, seen, np.arange(shape[0]))])
        lists[name] = np.vstack(blocks)
    return lists


def _scorer(part, log, rng):
    use, _, size = part.partition(" ")
    if use == "noise":
        return lambda users: rng.standard_normal((len(users), log.shape[1]), np.float32)
    if use == "popular":
        return lambda users: np.tile(np.log1p(log.popularity), (len(users), 1))
    if use in ("genres", "svd"):
        vectors = (
            linalg.spectrum(log.matrix, int(size), 0)
            if size
            else linalg.unit_rows(log.catalogue.genres)
        )
        return lambda users: log.matrix[users] @ vectors @ vectors.T
    model = RecommenderSpec.parse({"use": use} | ({"dim": int(size)} if size else {})).trained(
        log, 0
    )
    return lambda users: np.asarray(model.score(log.user_ids[users]))
