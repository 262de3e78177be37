import numpy as np
import pytest

from tests.worlds import row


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
