from tests.worlds import row


def test_tiers_and_ablations(run):
    result = run(study="traits", recommenders=["als"], agents={"count": 1600})
    assert row(result.traits, "activity", "agents", "tier 3 − tier 1").low > 0
    assert row(result.ablations, "factual memory", "n_exit").low > 0
    # Most users are in the bottom tier of activity, which is the least patient.
    assert row(result.ablations, "activity", "n_exit").low > 0
