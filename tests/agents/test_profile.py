import numpy as np

from recsandbox.agents.profile import Profiles, main_genres
from recsandbox.agents.settings import AgentSettings
from tests.worlds import GENRES


def test_traits_come_from_what_the_agents_know(split):
    profiles, rows = (
        Profiles(split.knowledge("train"), AgentSettings().traits),
        split.train.interactions,
    )
    deviation = (rows.rating - rows.groupby("item_id").rating.transform("mean")) ** 2
    np.testing.assert_allclose(profiles.traits["activity"], rows.groupby("user_id").size())
    np.testing.assert_allclose(
        profiles.traits["conformity"], deviation.groupby(rows.user_id).mean()
    )
    assert np.bincount(profiles.tiers["conformity"]).tolist() == [0, 40, 88, 32]
    assert f"Mostly chooses {GENRES[1]}" in profiles.tastes(0)


def test_diversity_counts_the_genres_within_80_percent():
    assert main_genres(np.array([[5, 3, 1, 1], [10, 0, 0, 0], [1, 1, 1, 1]])).tolist() == [2, 1, 3]
