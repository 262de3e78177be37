import numpy as np
import pandas as pd
import pytest

import recsandbox
from tests.worlds import pair, rankings, row, split_of


class Eager(recsandbox.FittedBrain):
    def react(self, page, memory, max_pages):
        did = super().react(page, memory, max_pages)
        did.watched |= page.items % 3 == 0
        return did


def test_agents_are_checked_on_the_impressions_that_happened(run, feed, feed_result):
    assert set(feed_result.scorecard.outcome[:2]) == {"pass"}
    assert run(**feed, agents={"brain": Eager}).scorecard.outcome[1] == "fail"


def test_off_policy_estimates_cover_the_true_watch_rate(feed_result, planted):
    for name, shown in feed_result.impressions.query("examined").groupby("recommender"):
        places = planted.examination[planted.log.position - 1].mean()
        truth = planted.chances[shown.user_id, shown.item_id].mean() * places
        for estimator in ("SNIPS", "doubly robust"):
            found = row(feed_result.off_policy, name, estimator)
            assert found.low < truth < found.high


def test_too_few_matching_impressions_confirm_nothing(run, feed, planted):
    """The logger never shows the buried genre here."""
    log = planted.log[~planted.is_buried[planted.log.item_id]]
    result = run(**feed | {"data": feed["data"] | {"path": log}}, session={"max_pages": 1})
    assert np.isnan(pair(result, "n_view").held_out)
    assert not pair(result, "n_view").settled
    assert "extrapolate" in str(result.findings.cautions)


def test_a_ranker_that_has_seen_test_is_named(run, feed, planted, tmp_path):
    seen = pd.concat(
        [
            split_of(planted.log).test.interactions,
            planted.rankings(np.zeros_like(planted.chances), 30),
        ]
    )
    leaky = rankings("leaky", seen, tmp_path)
    result = run(**feed | {"recommenders": [feed["recommenders"][0], leaky]})
    assert result.verdict.startswith("leaky may have seen test")
    assert "production may" not in result.verdict


def test_the_audit(run, feed):
    result = run(**feed, study="audit", audit={"sensitivity": False}, agents={"count": 500})
    agents, plain = (
        row(result.choices, "all", judge, "AUC").value for judge in ("agents", "item alone")
    )
    assert agents > plain + 0.03
    assert result.validity.simulated.notna().all()


@pytest.mark.parametrize(
    "study", ["alignment", "ratings", "traits", "augmentation", "filter-bubble", "causal"]
)
def test_each_study_runs_on_impressions(run, feed, study):
    own = {"filter-bubble": {"rounds": 2}, "alignment": {"ratios": [1]}}.get(study)
    result = run(
        data=feed["data"], recommenders=["itemknn"], study=study, **{study: own} if own else {}
    )
    assert "n/a" not in result.verdict
    if study == "alignment":
        assert row(result.alignment, "skipped", "1:1", "agents", "accuracy").low > 0.5


def test_a_persona_is_told_what_its_user_skipped(run_llm, server, feed):
    run_llm(data=feed["data"], agents={"count": 3})
    assert str(server.requests).count("Shown and skipped:") == 3


def test_later_rounds_give_skipped_items_a_chance_and_leave_the_witness_alone(
    run, feed, feed_result
):
    result = run(**feed, session={"rounds": 2}, assumptions={"rest_days": 1})
    again = result.impressions[
        result.impressions.duplicated(["recommender", "agent_id", "item_id"])
    ]
    assert again.watched.mean() == pytest.approx(again.p_watch.mean(), rel=0.15)
    one, two = (
        row(each.off_policy, "production", "replay").value for each in (feed_result, result)
    )
    assert two == pytest.approx(one, rel=0.05)
