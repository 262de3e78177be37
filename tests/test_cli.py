import pandas as pd
import pytest
from typer.testing import CliRunner

from recsandbox.cli import app
from recsandbox.support.errors import ConfigError
from tests.worlds import split_of, world


def cli(*words):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False).stdout


def test_init_writes_a_config_that_runs_and_never_overwrites_one(data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cli("init", data, "--out", "deep/config.yaml", "--set", "data.split=random")
    assert "Split: at random" in cli("inspect", "deep/config.yaml")
    assert "als passes" in cli("check", "deep/config.yaml")
    assert "als wins" in cli("run", "deep/config.yaml")
    with pytest.raises(ConfigError, match="exists already"):
        cli("init", data, "--out", "deep/config.yaml")


def test_exports_read_back_and_titles_stay_text(run):
    ratings, items = world()
    result = run(data={"path": ratings, "items": items.assign(title="=1+1")})
    watched = result.impressions.query("watched and recommender == 'als'")
    for form in ("csv", "jsonl", "recbole", "lightgcn"):
        cli("export", result.folder, "--format", form, "--recommender", "als")
    exports = result.folder / "exports"
    assert set(pd.read_csv(exports / "csv/feedback.csv").title) == {"'=1+1"}
    assert pd.read_json(exports / "jsonl/feedback.jsonl", lines=True).watched.sum() == len(watched)
    for file in ("recbole/recbole.inter", "lightgcn/train.txt"):
        split = split_of(exports / file)
        pairs = (split.train + split.held_out).interactions[["user_id", "item_id"]]
        assert pairs.to_numpy().tolist() == sorted(
            watched[["user_id", "item_id"]].to_numpy().tolist()
        )
