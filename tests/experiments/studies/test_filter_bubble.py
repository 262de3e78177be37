import numpy as np
import pytest

from tests.worlds import drifting, row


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
    assert "tastes cannot be seen to move" in result.verdict
    lists = result.impressions.query("round == 2").groupby("condition").item_id.agg(list)
    assert np.mean(np.equal(lists["retrained"], lists["no retraining"])) < 0.5


def test_tastes_are_measured_apart_from_lists(run):
    timeline = {"days": 4, "retrain_every": 2}
    result = run(
        study="filter-bubble", data=drifting(200), recommenders=["popular"], timeline=timeline
    )
    change = result.rounds.query("round == 2 and measure == 'taste: similarity'").set_index(
        "condition"
    )
    assert "fixed tastes" not in change.index
    assert (change.value != 0).all()
    assert set(result.bubble.query("measure == 'taste: similarity'")["compared with"]) == {
        "the start",
        "no retraining",
        "random lists",
    }
    assert {"watches", "visits", "coverage"} < set(result.remedies.measure)
    assert "When exploring, lists are wider" in result.verdict
    assert "could not leave early" in result.report.read_text()
