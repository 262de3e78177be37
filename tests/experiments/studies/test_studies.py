import numpy as np
import pandas as pd
import pytest

from recsandbox.experiments.agent4rec import published
from recsandbox.experiments.agent4rec.reproduce import reproduce
from recsandbox.experiments.config.schema import read_config
from recsandbox.experiments.evaluation import diversity
from recsandbox.experiments.simulation.context import Lab
from recsandbox.experiments.simulation.shards import Job
from recsandbox.experiments.studies.causal import lingam
from recsandbox.experiments.studies.causal.interventions import first_less_last
from recsandbox.recommenders.wrappers.base import Shuffled
from recsandbox.support.errors import ConfigError
from tests.worlds import world


def row(table, *labels):
    return table.set_index(list(table)[: len(labels)]).sort_index().loc[labels]


def test_the_taste_test_follows_the_protocol(run, split):
    result = run(study="alignment")
    lists = result.impressions.query("recommender == '1:3 uniform'")
    in_test = lists.merge(split.test.interactions, on=["user_id", "item_id"])
    in_log = lists.merge((split.train + split.held_out).interactions, on=["user_id", "item_id"])
    assert len(lists) == 4 * len(in_test) == 4 * len(in_log)
    assert in_test.slot.mean() == pytest.approx(lists.slot.mean(), rel=0.1)
    agents, baseline = (
        row(result.alignment, "by popularity", "1:1", judge, "accuracy")
        for judge in ("agents", "popularity alone")
    )
    assert agents.low > 0.7 > 0.6 > baseline.high


def test_ratings_are_scored_against_the_real_ones(run, split):
    result = run(study="ratings")
    pairs = result.impressions.merge(split.test.interactions, on=["user_id", "item_id"])
    rmse = np.sqrt(((pairs.expected_rating - pairs.rating_y) ** 2).mean())
    assert len(pairs) == len(split.test)
    assert row(result.ratings, "all", "agents' expected rating", "rmse").value == pytest.approx(
        rmse
    )
    assert row(result.ratings, "all", "item's mean", "rmse").low > rmse


def test_tiers_and_ablations(run):
    result = run(study="traits", recommenders=["als"], agents={"count": 1600})
    assert row(result.traits, "activity", "agents", "tier 3 − tier 1").low > 0
    assert row(result.ablations, "factual memory", "n_exit").low > 0
    # Most users are in the bottom tier of activity, which is the least patient.
    assert row(result.ablations, "activity", "n_exit").low > 0


class Recorder:
    logs = []

    def fit(self, log):
        self.logs.append(log)

    def score(self, user_ids):
        return np.tile(self.logs[-1].popularity, (len(user_ids), 1))


def test_augmentation_adds_the_right_rows_and_does_not_mask_them(run, split):
    Recorder.logs.clear()
    result = run(study="augmentation", recommenders=[Recorder])
    shown = result.impressions.query("condition == 'origin'")
    added = [len(log) - len(split.train) for log in Recorder.logs]
    assert added == [
        0,
        shown.watched.sum(),
        (~shown.watched).sum(),
        shown.watched.sum(),
    ]
    again = result.impressions.query("condition == 'viewed'").merge(
        shown[shown.watched], on=["user_id", "item_id"]
    )
    assert len(again) > shown.watched.sum() / 2
    parts = row(result.recall_sources, "Recorder", "viewed").value.sum()
    assert parts == pytest.approx(
        row(result.augmentation, "Recorder", "viewed − origin", "recall@20").value
    )


def test_the_bubble_has_controls_and_remedies_widen_lists(run):
    result = run(study="filter-bubble", recommenders=["als"], **{"filter-bubble": {"rounds": 2}})
    first = result.rounds.query("round == 1 and measure == 'genres'").set_index("condition").value
    assert (
        first["retrained"]
        == first["no retraining"]
        == first["random feedback"]
        < first["exploring"]
    )
    assert row(result.remedies, "diversified", "top genre's share").high < 0
    second = (
        result.rounds.query("round == 2 and measure == 'similarity'").set_index("condition").value
    )
    assert row(result.bubble, "no retraining", 2, "similarity").value == pytest.approx(
        second["retrained"] - second["no retraining"]
    )
    lists = result.impressions.query("round == 2").groupby("condition").item_id.agg(list)
    assert np.mean(np.equal(lists["retrained"], lists["no retraining"])) < 0.5


def test_concentration_matches_a_worked_example(split):
    shown = pd.DataFrame({"agent_id": [0, 0, 1, 1], "user": [0, 0, 1, 1], "item": [0, 4, 0, 1]})
    found = {name: e.value for name, e in diversity.measure(shown, split.train).items()}
    counts = np.bincount(shown.item, minlength=160)
    gini = np.abs(counts[:, None] - counts).mean() / (2 * counts.mean())
    assert found == pytest.approx(
        {
            "top genre's share": 0.75,
            "genres": 1.5,
            "coverage": 3 / 160,
            "exposure Gini": gini,
            "similarity": 0.5,
        }
    )


@pytest.mark.parametrize("entry", ["random", {"use": "popular", "explore": 0.5}])
def test_propensities_weight_a_log_back_to_the_whole_catalogue(run, split, entry):
    shown = run(recommenders=[entry], agents={"count": 8000}).impressions.query(
        "page == 1 and slot == 1"
    )
    assert (1 / shown.propensity).mean() == pytest.approx(
        160 - split.past.activity.mean(), rel=0.04
    )


@pytest.mark.parametrize("imposed", [True, False])
def test_discovery_recovers_a_planted_graph(imposed):
    a, b, c, d = np.random.default_rng(0).uniform(-1, 1, (4, 2000))
    b += 0.8 * a
    c -= 0.7 * b
    d += 0.6 * a + 0.5 * c
    edges = lingam.discover(pd.DataFrame({"a": a, "b": b, "c": c, "d": d}), imposed, 20, 0)
    stable = edges.query("stability > 0.8")
    assert list(stable.cause + stable.effect) == ["ab", "ad", "bc", "cd"]
    assert np.sign(stable.value).tolist() == [1, 1, -1, 1]


def test_interventions_find_the_assumed_effects_and_only_those(run):
    config = {
        "study": "causal",
        "recommenders": ["als"],
        "agents": {"count": 8000},
        "causal": {"resamples": 10},
    }
    caused = run(**config).interventions.query("estimate == 'intervention'").set_index("outcome")
    assert caused.low["watching, first less last slot"] > 0
    assert caused.low["rating, conformity tier 1"] > caused.high["rating, conformity tier 3"] > 0
    unswayed = run(**config, assumptions={"social_effect": 0}).interventions
    assert unswayed.query("estimate == 'intervention' and outcome == 'rating'").value.item() == 0


def test_an_intervention_with_no_effect_covers_zero_95_percent_of_the_time(data):
    lab = Lab(read_config({"data": {"path": data}, "assumptions": {"position_effect": 0}}))
    policy, covered = lab.fit(lab.config.recommenders[-1]), []
    for seed in range(300):
        job = Job(
            lab.population,
            lab.vary("", {"agents.luck": seed}).brain,
            lab.config.session,
            Shuffled(policy, 4, seed),
            None,
        )
        covered.append(
            first_less_last(lab, job.browse(range(160))["impressions"].to_pandas(), 4).sign == 0
        )
    assert np.mean(covered) == pytest.approx(0.95, abs=0.03)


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
