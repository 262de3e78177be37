import pytest


@pytest.mark.parametrize("entry", ["random", {"use": "popular", "explore": 0.5}])
def test_propensities_weight_a_log_back_to_the_whole_catalogue(run, split, entry):
    shown = run(recommenders=[entry], agents={"count": 8000}).impressions.query(
        "page == 1 and slot == 1"
    )
    assert (1 / shown.propensity).mean() == pytest.approx(
        160 - split.past.activity.mean(), rel=0.04
    )
