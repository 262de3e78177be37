import numpy as np
import pytest

from tests.worlds import row


def test_ratings_are_scored_against_the_real_ones(run, split):
    result = run(study="ratings")
    pairs = result.impressions.merge(split.test.interactions, on=["user_id", "item_id"])
    rmse = np.sqrt(((pairs.expected_rating - pairs.rating_y) ** 2).mean())
    assert len(pairs) == len(split.test)
    assert row(result.ratings, "all", "agents' expected rating", "rmse").value == pytest.approx(
        rmse
    )
    assert row(result.ratings, "all", "item's mean", "rmse").low > rmse
