import re
import runpy

import pandas as pd
import pytest
from typer.testing import CliRunner

import recsandbox
from recsandbox.cli import app
from tests.worlds import ROOT, value

EXAMPLES = ROOT / "examples"


def printed_by(name, capsys):
    runpy.run_path(str(EXAMPLES / name), run_name="__main__")
    return capsys.readouterr().out


def test_the_plug_ins_pass_the_check_and_run(data, tmp_path):
    for target in ("plugin.py:MostRecent", "two_towers.py:TwoTowers"):
        recsandbox.check(f"{EXAMPLES}/{target}", data)
    result = recsandbox.run(EXAMPLES / "plugin.yaml", tmp_path)
    assert value(result, "p_view", "towers").low > value(result, "p_view", "recent").high


def test_the_bandit_beats_random(capsys):
    bandit, random = map(float, re.findall(r"\d\.\d+", printed_by("bandit.py", capsys)))
    assert bandit > 1.25 * random


def test_a_brain_and_a_study_of_ones_own(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "Agents stay longest with popular on pages of 4." in printed_by("own_brain.py", capsys)


def test_a_model_trained_on_the_written_split_scores_as_it_would_inside(data, run, tmp_path):
    CliRunner().invoke(app, ["split", str(data), "--out", str(tmp_path)], catch_exceptions=False)
    train = pd.read_parquet(tmp_path / "train.parquet")
    counts = train.item_id.value_counts().rename("score").reset_index()
    train[["user_id"]].drop_duplicates().merge(counts, "cross").to_csv(tmp_path / "lists.csv")
    result = run(recommenders=["popular", {"use": "rankings", "path": str(tmp_path / "lists.csv")}])
    assert (result.comparisons.query("metric == 'n_like'").value == 0).all()
    assert CliRunner().invoke(app, ["split", str(data), "--out", str(tmp_path)]).exit_code == 1


def test_the_lenskit_scorer_beats_popular(tmp_path):
    pytest.importorskip("lenskit")
    result = recsandbox.run(EXAMPLES / "lenskit.yaml", tmp_path)
    assert value(result, "n_like", "lenskit").value > value(result, "n_like", "popular").high
