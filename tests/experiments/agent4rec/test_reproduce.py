import pytest

from recsandbox.experiments.agent4rec import published
from recsandbox.experiments.agent4rec.reproduce import reproduce
from recsandbox.support.errors import ConfigError
from tests.worlds import world


@pytest.mark.parametrize("study", list(published.STUDIES))
def test_every_study_runs_with_the_llm_brain(run_llm, study):
    sections = {"causal": {"min_exposure": 1, "resamples": 10}, "filter-bubble": {"rounds": 2}}
    own = {study: sections[study]} if study in sections else {}
    result = run_llm(
        study=study, recommenders=["als"], session={"max_pages": 2, "page_size": 6}, **own
    )
    assert result.impressions.feeling.str.len().min() > 0
    assert result.usage.calls.sum() > 12


def test_reproduce_sets_every_study_beside_the_paper_and_resumes(tmp_path, open_report, capfd):
    ratings, items = world(rows_each=70)
    ratings.to_csv(tmp_path / "ratings.csv", index=False)
    items.to_csv(tmp_path / "items.csv", index=False)
    quick = [
        "training_seeds=1",
        "filter-bubble.rounds=2",
        "causal.resamples=10",
        "recommenders=[popular, {name: mf, use: als}]",
    ]
    result = reproduce(None, str(tmp_path), tmp_path / "out", quick)
    assert set(result.claims.study) == set(published.STUDIES)
    assert "0.691" in open_report(result.report, 375).inner_text("main")
    capfd.readouterr()
    assert reproduce(None, str(tmp_path), tmp_path / "out", quick).verdict == result.verdict
    assert "Browsing" not in capfd.readouterr().err
    with pytest.raises(ConfigError, match="Did you mean 'filter-bubble'"):
        reproduce("filter_bubble", None, None)
