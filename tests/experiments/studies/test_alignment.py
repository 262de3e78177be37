import pytest

from tests.worlds import row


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
