import numpy as np
import pandas as pd
import pytest
import torch

from recsandbox.recommenders.models import item_knn
from recsandbox.recommenders.models.als import ALS
from recsandbox.recommenders.policy import Request
from recsandbox.recommenders.spec import RecommenderSpec
from recsandbox.support.errors import ConfigError, RecommenderError
from tests.worlds import drifting, split_of

LEARNED = ["mf", "als", "multvae", "lightgcn"]


def top(entry, log, k=10, seed=0):
    policy = RecommenderSpec.parse(entry).fit(log, seed)
    return policy.serve(Request.outside_sessions(np.arange(log.shape[0]), k, log)).items


def own_genre_share(log, items):
    return np.mean(log.item_ids.to_numpy()[items] % 4 == log.user_ids.to_numpy()[:, None] % 4)


@pytest.mark.parametrize("name", LEARNED)
def test_a_learned_model_finds_the_planted_tastes(name, split):
    items = top(name, split.train)
    assert own_genre_share(split.train, items) > 0.8
    assert (split.train.find(np.arange(len(items))[:, None], items) == -1).all()


@pytest.mark.parametrize("name", ["random", *LEARNED])
def test_a_seed_repeats_with_no_cache_and_another_differs(name, split, tmp_path, monkeypatch):
    entry = {"use": name} | ({} if name == "random" else {"epochs": 3})
    first = top(entry, split.train)
    monkeypatch.setenv("RECSANDBOX_CACHE", str(tmp_path))
    np.testing.assert_array_equal(top(entry, split.train), first)
    assert (top(entry, split.train, seed=1) != first).any()


@pytest.mark.parametrize("name", ["random", "popular", "sequential", *LEARNED])
def test_a_tiny_log_is_no_trouble(name):
    log = split_of(pd.DataFrame({"user": [1, 2, 3], "item": [1, 2, 2]})).train
    assert top(name, log, k=2).tolist() == [[1, -1], [0, -1], [0, -1]]


def test_sequential_finds_the_next_item_where_als_cannot():
    split = split_of(**drifting(), split="last")
    hits = {
        name: (split.test.find(np.arange(300)[:, None], top(name, split.train, 4)) >= 0).mean() * 4
        for name in ("sequential", "als")
    }
    assert hits["sequential"] > 0.85
    assert hits["als"] < 0.7


def test_popular_ranks_by_count_and_random_covers_the_catalogue(split):
    assert (np.diff(split.train.popularity[top("popular", split.train)]) <= 0).all()
    assert len(np.unique(top("random", split.train))) == split.train.shape[1]
    head = top({"use": "popular", "head": 40}, split.train)
    assert len(np.unique(head)) == 40


def test_models_are_cached_by_data_and_settings(split, monkeypatch):
    top("als", split.train)
    monkeypatch.setattr(ALS, "learn", lambda self, log: 1 / 0)
    top("als", split.train)
    for entry, log in (({"use": "als", "dim": 7}, split.train), ("als", split.held_out)):
        with pytest.raises(RecommenderError, match="ZeroDivision"):
            top(entry, log)


@pytest.mark.parametrize("name", ["als", "sequential"])
def test_scores_have_the_same_bits_alone_and_in_a_batch(split, name):
    model, ids = RecommenderSpec.parse(name).fit(split.train, 0).model, split.train.user_ids
    np.testing.assert_array_equal(model.score(ids), np.vstack([model.score([id]) for id in ids]))


@pytest.mark.parametrize("name", ["mf", "multvae", "lightgcn"])
def test_cuda_is_used_when_asked_for_or_refused(name, split):
    entry = {"use": name, "device": "cuda"}
    if torch.cuda.is_available():
        assert own_genre_share(split.train, top(entry, split.train)) > 0.8
    else:
        with pytest.raises(ConfigError, match="finds no 'cuda'"):
            top(entry, split.train)


def test_rankings_follow_the_file_and_refuse_unknown_items(split, tmp_path):
    fresh = split.test.interactions.query("user_id == 1").item_id.tolist()[:2]
    file, entry = tmp_path / "top.csv", {"use": "rankings", "path": str(tmp_path / "top.csv")}
    file.write_text(f"User ID;Item ID;Rank\n1;{fresh[0]};10\n\n1;{fresh[1]};2\n")
    rows = split.train.item_ids.get_indexer(fresh[::-1]).tolist()
    assert top(entry, split.train, k=3)[:2].tolist() == [[*rows, -1], [-1, -1, -1]]
    file.write_text("user_id,item_id,rank\n1,99999,1\n")
    with pytest.raises(RecommenderError, match="'99999' is not in the catalogue"):
        top(entry, split.train)


def test_itemknn_learns_similarities_from_each_users_latest_rows_alone(split, monkeypatch):
    monkeypatch.setattr(item_knn, "MOST_ROWS", 1)
    (model := item_knn.ItemKNN()).fit(split.train)
    assert model.similarity.count_nonzero() == np.count_nonzero(model.similarity.diagonal())
