import numpy as np
import pandas as pd
import pytest

from recsandbox.support.errors import ConfigError
from tests.worlds import world


class Counted:
    fits = 0

    def fit(self, log):
        Counted.fits += 1
        self.counts = log.popularity

    def score(self, user_ids):
        return np.tile(self.counts, (len(user_ids), 1))


def test_a_grid_shares_models_and_each_cell_equals_its_own_run(run, open_report):
    Counted.fits = 0
    sweep = {"recommenders.als.dim": [2, 16]}
    result = run(
        seed=[0, 1], session={"page_size": [2, 6]}, sweep=sweep, recommenders=[Counted, "als"]
    )
    assert (result.sessions.condition.nunique(), Counted.fits) == (8, 2)
    alone = run(
        seed=1, session={"page_size": 6}, recommenders=[Counted, {"use": "als", "dim": 2}]
    ).impressions
    cell = result.impressions.query(
        "condition == 'seed=1, session.page_size=6, recommenders.als.dim=2'"
    )
    pd.testing.assert_frame_equal(cell.assign(condition="origin").reset_index(drop=True), alone)
    assert result.sweep.setting.nunique() == 4
    assert "settings: als wins" in open_report(result.report, 375).inner_text("#verdict")


def test_a_grid_resumes_cell_by_cell(run, tmp_path, monkeypatch, capfd):
    config = {"session": {"max_pages": [1, 2, 3]}, "recommenders": ["als"], "out": tmp_path / "out"}
    calls = iter([None, KeyboardInterrupt])

    def interrupt_the_second(*_):
        if error := next(calls):
            raise error
        return ""

    with monkeypatch.context() as patch:
        patch.setattr("recsandbox.experiments.report.verdict.evidence", interrupt_the_second)
        with pytest.raises(KeyboardInterrupt):
            run(**config)
    capfd.readouterr()
    assert run(**config).sessions.condition.nunique() == 3
    assert capfd.readouterr().err.count("Browsing") == 1


def test_any_study_can_be_swept(run):
    assert run(study="ratings", sweep={"ratings.per_user": [1, 2]}).ratings.cell.nunique() == 2


def test_llm_caps_cover_the_whole_grid(run_llm, server):
    result = run_llm({"temperature": [0, 1]}, {"count": 2})
    assert {request["temperature"] for request in server.requests} == {0, 1}
    assert result.usage.calls.sum() == len(server.requests)


@pytest.mark.parametrize(
    ("sweep", "message"),
    [
        ({"session.page_size": [4, 0]}, "greater than"),
        ({"sede": [1]}, "'seed'"),
        ({"seed": [0] * 2000}, "cells"),
    ],
)
def test_a_bad_grid_is_refused_before_any_work(run, sweep, message, capfd):
    with pytest.raises(ConfigError, match=message):
        run(sweep=sweep)
    assert capfd.readouterr().err == ""


def test_each_setting_has_its_own_metric_and_the_summary_names_every_outcome(run):
    ratings = world()[0]
    result = run(data={"path": [ratings, ratings.drop(columns="rating")]})
    assert result.sweep.groupby("setting").metric.first().tolist() == ["n_like", "n_view"]
    assert result.verdict.count("In 1 of 2 settings: als wins") == 2


def test_a_sweep_of_one_recommender_names_its_best_setting(run):
    result = run(recommenders=["als"], sweep={"recommenders.als.explore": [1, 0, 0.6]})
    assert result.verdict.startswith("For als, explore=0 is best.")
    pairs = result.sweep_pairs.set_index(["better", "worse"])
    liked = result.sessions.groupby("condition").liked.mean()
    gap = liked["recommenders.als.explore=0"] - liked["recommenders.als.explore=1"]
    assert pairs.loc["explore=0", "explore=1"][["value", "evidence"]].tolist() == [
        pytest.approx(gap),
        "confirmed",
    ]


def test_a_recommender_is_not_set_against_itself_for_anothers_settings(run):
    result = run(sweep={"recommenders.als.explore": [0, 1], "recommenders.popular.explore": [0, 1]})
    assert result.sweep_pairs[["recommender", "better", "worse"]].to_numpy().tolist() == [
        [name, "explore=0", "explore=1"] for name in ("als", "popular")
    ]


def test_the_report_has_the_values_that_ran_and_not_the_base_configs(run):
    result = run(
        recommenders=["popular"],
        sweep={"session.page_size": [2, 3], "assumptions.exit_rate": [0.2], "agents.count": [40]},
    )
    (section,) = (each for each in result.findings.sections if each.title == "Assumptions")
    assert "5 pages of 2 or 3 items" in section.text[0]
    assert ["exit_rate", "0.2"] in [row[:2] for row in section.tables[-1].rows]
    assert result.findings.subtitle.startswith("40 agents")
