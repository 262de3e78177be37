import shutil

import pandas as pd
import pytest

import recsandbox
from recsandbox.support.errors import ConfigError
from tests.worlds import ROOT, value, world

DATA = {"path": world()[0], "items": world()[1].assign(price=lambda items: items.item_id - 1000)}


def revenue(shown):
    """What was paid."""
    return shown.watched * shown.price


def dearest(shown):
    return shown.price.where(shown.watched).groupby(shown.session).max()


def test_it_is_the_same_in_a_run_after_one_and_under_the_gate(run):
    config = {"data": DATA, "training_seeds": 2}
    listed = run(**config, compare={"metrics": [revenue, dearest]})
    gated = run(
        **config, compare={"metrics": [revenue], "metric": "revenue", "gate": {"revenue": 0}}
    )
    added = recsandbox.add_metric(run(**config), revenue)
    for table in ("metrics", "lifts", "comparisons"):
        first, *others = (
            each[table]
            .query("metric == 'revenue'")
            .sort_values(list(each[table])[0], ignore_index=True)
            for each in (listed, gated, added)
        )
        for other in others:
            pd.testing.assert_frame_equal(first, other)
    assert value(added, "revenue", "als").value == pytest.approx(value(added, "value", "als").value)
    watched = listed.impressions.query("recommender == 'popular' and watched")
    assert value(listed, "dearest", "popular").value == pytest.approx(
        watched.groupby("agent_id").item_id.max().mean() - 1000
    )
    assert "als wins in simulation: it beats popular on revenue" in gated.verdict
    assert gated.passed
    assert "revenue" in set(gated.segments.metric)
    assert "What was paid." in added.report.read_text()
    with pytest.raises(ConfigError, match="rests on revenue"):
        recsandbox.add_metric(gated, revenue)


def test_adding_one_to_a_config_or_editing_it_simulates_nothing(run, tmp_path, capfd):
    out, file = tmp_path / "out", tmp_path / "mine.py"
    watches = value(run(out), "n_view", "als").value
    capfd.readouterr()
    for factor in (1, 2):
        file.write_text(f"def mine(shown):\n    return {factor} * shown.watched\n")
        result = run(out, compare={"metrics": [f"{file}:mine"]})
        assert value(result, "mine", "als").value == pytest.approx(factor * watches)
    assert result.report.read_text().count("<h2>Your metric: mine") == 1
    run(out)
    assert "Browsing" not in capfd.readouterr().err


def test_editing_one_that_the_gate_rests_on_decides_again(run, tmp_path):
    file, compare = tmp_path / "mine.py", {"gate": {"mine": 0}}
    file.write_text(
        "def up(shown):\n    return shown.watched\ndef down(shown):\n    return ~shown.watched\n"
    )
    passed = [
        run(
            tmp_path / "out",
            execution={"reuse": True},
            compare=compare | {"metrics": {"mine": f"{file}:{name}"}},
        ).passed
        for name in ("up", "down")
    ]
    assert passed == [True, False]


def test_a_released_run_and_a_sweep_take_one(run, tmp_path):
    shutil.copytree(ROOT / "tests" / "fixtures" / "run-v1", tmp_path / "old")
    for folder in (tmp_path / "old", run(session={"page_size": [2, 3]}).folder):
        table = recsandbox.add_metric(folder, lambda shown: shown.watched, "mine").metrics
        table = table.pivot(index=["recommender", "condition"], columns="metric", values="value")
        assert table.mine.tolist() == pytest.approx(table.n_view.tolist())


def test_a_faulty_one_is_explained_and_loses_nothing(run):
    result = run()
    before = result.report.read_bytes()
    for function, message in (
        (lambda shown: shown.price, "The table has .*item_id"),
        (lambda shown: shown.watched.mean(), "a number for each row"),
        (lambda shown: shown.groupby("user_id").watched.sum(), "a number for each row"),
        (lambda shown: shown[shown.watched].groupby("session").size(), "0 to count them"),
        (lambda shown: shown.title, "no number"),
        (lambda shown: 1 / shown.watched, "infinite"),
    ):
        with pytest.raises(ConfigError, match=message):
            recsandbox.add_metric(result, function, "mine")
    assert result.report.read_bytes() == before
