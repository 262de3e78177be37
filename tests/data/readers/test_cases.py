"""Invented files in shapes that people really publish, each with its right result."""

import json
import re
import shlex

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from recsandbox.cli import app
from recsandbox.recommenders.spec import RecommenderSpec
from recsandbox.support.errors import DataError
from tests.worlds import CASES, split_of


def sizes(split):
    return [len(part) for part in (split.train, split.valid, split.test)]


def inspected(path, *options):
    result = CliRunner().invoke(app, ["inspect", str(path), *options], catch_exceptions=False)
    return result.output


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ("zero-means-unrated", "Ratings: 1 to 10, mean 6.836; above 6 is liked"),
        ("minus-one-common", "Ratings: 1 to 10, mean 6.728; above 6 is liked"),
        ("ninety-nine-on-fine-scale", "Ratings: -10 to 10, mean [-.0-9]+; above 2 is liked"),
    ],
)
def test_a_code_for_not_rated_is_asked_about_and_the_advice_works(case, expected):
    with pytest.raises(DataError, match="not rated") as asked:
        split_of(CASES / case)
    advice = shlex.split(str(asked.value).partition(" add ")[2])
    assert re.search(f"(?s)Rows: 1,200 .*{expected}", inspected(CASES / case, *advice))


def test_play_counts_are_not_stars():
    split = split_of(CASES / "counts-as-ratings", columns={"rating": "weight"})
    assert split.reading.liked_share == pytest.approx(0.5, abs=0.03)
    assert split.train.events.value.max() > 1000
    stated = split_of(CASES / "counts-as-ratings", columns={"rating": "weight"}, liked_above=82)
    assert stated.reading.liked_share == 599 / 1200


@pytest.mark.parametrize(
    "case", ["item-column-names", "no-header", "na-as-user", "triples-in-train-txt"]
)
def test_every_row_user_and_item_is_found(case):
    split = split_of(CASES / case)
    assert (sum(sizes(split)), *split.train.shape) == (1200, 80, 60)
    assert (split.train.user_ids.tolist(), split.train.item_ids.min()) == (list(range(1, 81)), 101)
    if case == "na-as-user":
        assert "Dropped 400 rows of views.csv that lack a user or an item." in split.notes
    elif case != "item-column-names":
        assert (split.scale.levels.tolist(), len(split.test)) == ([1, 2, 3, 4, 5], 240)


@pytest.mark.parametrize("case", ["recbole-part-files", "split-names-with-underscore"])
def test_ready_made_parts_are_not_cut_again(case):
    split = split_of(CASES / case)
    assert (split.method, sizes(split)) == ("given", [720, 240, 240])


def test_unused_columns_are_named(run):
    path = CASES / "unused-columns-unmentioned"
    found = json.loads(inspected(path, "--json"))
    assert (found["columns"]["timestamp"], found["unused"]) == ("t_dat", ["label"])
    assert split_of(path).by_time
    data = run(data={"path": str(path)}, recommenders=["popular"]).findings.sections
    assert "Not used from transactions.csv: 'label'." in str(data)


def test_items_that_nobody_clicked_are_neither_popular_nor_watched(run):
    def never_clicked(user_id, k, exclude):
        return [item for item in range(201, 221) if item not in exclude][:k]

    path = str(CASES / "unclicked-rows-as-choices")
    result = run(data={"path": path}, recommenders=["popular", never_clicked])
    shown = dict(iter(result.impressions.groupby("recommender")))
    assert shown["popular"].item_id.max() < 201
    assert shown["never_clicked"].watched.mean() < 0.2 * shown["popular"].watched.mean()
    assert result.verdict.startswith("popular wins:")
    assert "This is an impression log: 42.9% of its 2,800 rows" in result.report.read_text()


@pytest.mark.parametrize("use", ["popular", "itemknn", "als"])
def test_built_ins_can_train_on_liked_rows_alone(use):
    def scores(file, **options):
        log = split_of(CASES / "ratings-do-not-move-slates" / file).train
        return RecommenderSpec.parse({"use": use} | options).trained(log, 0).score(log.user_ids)

    assert np.array_equal(scores("log.csv"), scores("flipped.csv"))
    firsts = [scores(file, liked_only=True).argmax(axis=1) for file in ("log.csv", "flipped.csv")]
    assert (firsts[0] != firsts[1]).mean() > 0.5


def test_rankings_by_score_show_the_highest_first(run):
    folder = CASES / "rankings-by-score"
    mine = {"name": "mine", "use": "rankings", "path": str(folder / "scores.csv")}
    shown = run(data={"path": str(folder / "log.csv")}, recommenders=[mine]).impressions
    scored = shown.merge(pd.read_csv(folder / "scores.csv")).sort_values(
        ["agent_id", "page", "slot"]
    )
    assert len(scored) == len(shown) > 300
    assert scored.groupby("agent_id").score.is_monotonic_decreasing.all()
